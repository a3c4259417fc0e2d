"""Keras models. Nothing outside this folder knows Keras."""
