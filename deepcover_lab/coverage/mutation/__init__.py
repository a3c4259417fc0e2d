"""Judging a suite by the small faults that it catches."""
