"""`doctor -- PROGRAM` and `doctor --pid`. Each system's module has the same `examine`."""
