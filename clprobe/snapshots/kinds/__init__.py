"""The table of the kinds of snapshot."""

from clprobe.snapshots.kinds import autoconf, bench, info, selftest

KINDS = {kind.command: kind for kind in (info.KIND, autoconf.KIND, bench.KIND, selftest.KIND)}
COMMANDS = " or ".join(", ".join(KINDS).rsplit(", ", 1))  # for messages
