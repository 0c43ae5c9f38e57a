"""Collects facts about a machine and turns them into findings."""
