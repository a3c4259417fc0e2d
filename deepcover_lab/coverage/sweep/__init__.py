"""Searching many pairs, in units of work."""
