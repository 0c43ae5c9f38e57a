"""Verdicts on devices and machines."""
