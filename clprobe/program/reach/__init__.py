"""What a program can reach: its loader, drivers, variables and rights."""
