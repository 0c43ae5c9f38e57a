"""Feature probes and users' kernels."""
