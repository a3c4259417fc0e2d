"""Search by gradient steps."""
