"""Scores a model on labelled clips, and compares any two sets of events."""
