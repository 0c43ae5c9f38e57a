"""All that is particular to Windows. `system` is its side of the interface."""
