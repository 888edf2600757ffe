"""Calibrates a model, and evaluates it on data that it has not seen."""
