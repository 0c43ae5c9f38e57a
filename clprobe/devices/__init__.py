"""Which drivers are registered, what their devices are, and which one is meant."""
