"""Rooms and their observations in a SQL database. Audio is never stored."""
