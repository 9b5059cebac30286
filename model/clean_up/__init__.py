"""Dropping the pieces of a predicted mask that cannot be what the model looks for."""
