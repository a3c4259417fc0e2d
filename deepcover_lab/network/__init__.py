"""The piecewise-linear network in NumPy: forward pass, pull-back and wiring."""
