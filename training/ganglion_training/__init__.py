"""Trains the adapter that turns the base model into Ganglion's decision model."""
