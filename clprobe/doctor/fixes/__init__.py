"""What to advise, by system and by package."""
