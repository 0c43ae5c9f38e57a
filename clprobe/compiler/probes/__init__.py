"""Probe files, and putting them to a compiler."""
