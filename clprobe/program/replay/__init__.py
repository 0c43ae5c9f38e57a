"""Saved launches: reading them, replaying each alone, and comparing the results."""
