"""Trains and exports the room estimator."""
