class NotRecorded(Exception):
    """Says why, in words that follow "as"."""
