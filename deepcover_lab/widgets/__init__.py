"""The lab and its tabs."""
