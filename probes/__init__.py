"""The built-in probes: one OpenCL C file for each feature."""
