"""Runs drivers in child processes, so that none can harm the main one."""
