"""Detection over a whole archive: worker processes, a results file that can be resumed, and pictures."""
