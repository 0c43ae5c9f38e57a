"""Turns an absence or a fault into a cause and a fix."""
