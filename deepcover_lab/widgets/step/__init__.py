"""The parts of the Step tab."""
