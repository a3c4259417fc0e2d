"""The model under test and its data. All use of Keras on a user's model is here."""
