"""What files and variables tell with no driver loaded."""
