"""The user's inputs: their layout, scale, legal values and labels, and what the neurons do on them."""
