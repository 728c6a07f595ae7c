"""Scores, the comparison of systems, and reports."""
