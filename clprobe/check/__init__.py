"""The requirements that a machine must meet."""
