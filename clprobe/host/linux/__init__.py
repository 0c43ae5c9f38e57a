"""All that is particular to Linux. `system` is its side of the interface."""
