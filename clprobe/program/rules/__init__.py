"""Pure functions from what was seen of a program to findings."""
