"""Data sets in one schema, and the transforms that turn their rows into training batches."""
