"""The user's own program: what it can reach, what it does with OpenCL, and why it fails."""
