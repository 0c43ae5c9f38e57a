"""`doctor -- PROGRAM` and `doctor --pid`: all about the user's own program."""
