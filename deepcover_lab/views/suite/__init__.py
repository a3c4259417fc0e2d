"""Pictures of a suite."""
