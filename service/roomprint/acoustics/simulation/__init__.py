"""A hybrid simulator of room impulse responses."""
