"""One function for each command: it finds the devices, does the work, and has faults explained."""
