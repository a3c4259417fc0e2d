"""Features, value functions, layer distances and the six criteria."""
