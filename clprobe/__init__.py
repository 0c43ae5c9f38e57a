"""clprobe. The command line and its output are public; these modules are internal."""

__version__ = "1.5.0"

# Of the JSON output. Keys may be added under it; nothing is removed or changed.
SCHEMA = 1
