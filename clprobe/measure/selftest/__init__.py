"""Tests of a device's whole memory and whole language. See docs/selftest.md."""
