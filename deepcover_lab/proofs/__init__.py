"""Proofs that a pair cannot be covered: bounds, then splitting, then a MILP."""
