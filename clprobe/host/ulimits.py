"""The ulimits under which drivers fail through no fault of their own."""

import sys

# Option of ulimit -> the resource, the value below which it gets in the way, and the unit that ulimit shows.
_LIMITS = {
    "-v": ("RLIMIT_AS", 32 << 30, 1024),  # NVIDIA's driver reserves far more than it uses
    "-d": ("RLIMIT_DATA", 2 << 30, 1024),
    "-n": ("RLIMIT_NOFILE", 256, 1),
    "-u": ("RLIMIT_NPROC", 512, 1),
    "-f": ("RLIMIT_FSIZE", 64 << 20, 1024),
    "-t": ("RLIMIT_CPU", 600, 1),
}


def tight() -> list[str]:
    """As the commands that would set them."""
    commands: list[str] = []
    if sys.platform != "win32":
        import resource

        for option, (name, enough, unit) in _LIMITS.items():
            limit = resource.getrlimit(getattr(resource, name))[0]
            if 0 <= limit < enough:
                commands.append(f"ulimit {option} {limit // unit}")
    return commands
