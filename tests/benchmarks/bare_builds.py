"""The peer of `autoconf --all-probes`: the builds recorded in its logs, one after another.

Arguments: the platform's version string and the log folder. Nothing is run.
"""

import re
import sys
from contextlib import suppress
from pathlib import Path

import pyopencl as cl

platform = next(each for each in cl.get_platforms() if each.version.strip() == sys.argv[1])
context = cl.Context(platform.get_devices()[:1])
for log in sorted(Path(sys.argv[2]).glob("*.log")):
    for options, source in re.findall(
        r"--- Options\n(.*?)\n--- Source\n(.*?)\n--- Build log", log.read_text(), re.S
    ):
        with suppress(cl.Error):
            cl._cl._Program(context, source)._build(options.encode())
