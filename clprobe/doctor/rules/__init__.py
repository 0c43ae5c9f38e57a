"""Draws findings from the facts. These functions read no file and start no process."""
