"""Probe files, and trying them on a compiler."""
