"""What the Step, Mistakes and Plane tabs draw."""
