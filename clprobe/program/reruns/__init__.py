"""`--rerun`: experiments on the whole program."""
