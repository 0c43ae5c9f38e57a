"""The `language` suite. Each probe file here is a test."""
