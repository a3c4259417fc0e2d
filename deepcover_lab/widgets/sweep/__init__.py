"""The parts of the Coverage tab."""
