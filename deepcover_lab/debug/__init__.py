"""Following two inputs through a model, a layer at a time."""
