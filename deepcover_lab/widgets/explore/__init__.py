"""The parts of the Explore tab."""
