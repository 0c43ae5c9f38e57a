"""The requirements that a machine is held to."""
