"""The `images` suite."""
