"""Options, one call, rendering and the exit status."""
