"""The CPU seconds of `selftest`'s builds on the vendors' compilers, as a Markdown table.

It needs `make drivers`. Arguments pick drivers by name. Those after `--` go to `selftest`.
"""

import json
import re
import sys
import tempfile
from pathlib import Path

from timing import CLPROBE, PYTHON

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

MOST_S = 5  # for a program that holds several tests


def builds_of(name, arguments):
    from vendors.lab import VendorRig

    with tempfile.TemporaryDirectory() as folder:  # the drivers' caches start empty
        command = CLPROBE, "selftest", "--timeout", 600, *(arguments or ["--memory", "4MiB"])
        outcome = VendorRig(Path(folder), name, Path(folder)).execute(
            PYTHON, HERE / "build_costs.py", *command
        )
    builds = json.loads(outcome.out or "[]")
    assert builds, outcome.err
    return builds


def main():
    from vendors.lab import DRIVERS

    words = [*sys.argv[1:], "--"]
    names, arguments = words[: words.index("--")], words[words.index("--") + 1 : -1]
    print(f"| Driver | Builds | All | Slowest of several tests (at most {MOST_S} s) | Slowest of one |")
    print("|---|---|---|---|---|")
    is_met = True
    for name in names or DRIVERS:
        builds = builds_of(name, arguments)
        shared = [(seconds, what) for seconds, what in builds if re.fullmatch(r"\d+ \w+ tests", what)]
        single = [(seconds, what) for seconds, what in builds if (seconds, what) not in shared]
        slowest = " | ".join("{:.1f} s: {}".format(*max(each)) if each else "" for each in (shared, single))
        print(
            f"| {name} | {len(builds)} | {sum(seconds for seconds, _ in builds):.0f} s | {slowest} |",
            flush=True,
        )
        is_met &= all(seconds <= MOST_S for seconds, _ in shared)
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
