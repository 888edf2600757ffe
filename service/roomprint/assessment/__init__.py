"""Compliance with acoustic standards, treatment planning, and comparison of estimates."""
