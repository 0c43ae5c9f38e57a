"""Tests of a device's memory and of its driver. See docs/selftest.md."""
