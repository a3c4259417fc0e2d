"""Finding the pairs that given inputs cover."""
