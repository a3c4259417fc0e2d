"""Search by linear programming."""
