"""Searches propose inputs; `replay` confirms them on the Keras model and alone makes a Witness."""
