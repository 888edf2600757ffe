"""Training and export of the separation's networks."""
