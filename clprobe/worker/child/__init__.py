"""The child's side: the only code that loads a driver."""
