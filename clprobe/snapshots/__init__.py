"""Reads and compares what other runs wrote."""
