"""Turns records into terminal text, JSON, flags and JUnit XML."""
