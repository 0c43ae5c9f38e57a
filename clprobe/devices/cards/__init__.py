"""The state of a card, which OpenCL does not report."""
