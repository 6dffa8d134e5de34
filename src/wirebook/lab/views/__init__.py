"""Displays. Each one is HTML for a notebook or page, and plain text for everywhere else."""
