"""Collects facts: it reads files, and runs drivers in children."""
