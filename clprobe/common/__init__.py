"""Records and helpers that every layer shares."""
