"""A C library that notes what a program loads and which OpenCL calls it makes. It judges nothing."""
