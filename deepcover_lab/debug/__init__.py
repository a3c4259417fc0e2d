"""Looking into one pair, or two inputs, a layer at a time."""
