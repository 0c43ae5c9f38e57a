"""Users' baselines know a test by its name, so a name may be added, but never lost."""

import json

import pytest
from rig import TESTS

# By seed and suite, as `selftest --list` of release 1.3 gave them.
RELEASED = json.loads((TESTS / "fixtures/v1/selftest_names.json").read_text())


@pytest.mark.parametrize("seed", RELEASED)
def test_no_released_name_is_lost(rig, seed):
    """A generated test's name holds a hash of its kernel, so this also pins what a seed generates."""
    listed = rig.json("selftest", "--list", "--only", ",".join(RELEASED[seed]), "--seed", seed)["catalogue"]
    keys = {(test["suite"], test["name"]) for test in listed}
    assert len(keys) == len(listed)
    assert {(suite, name) for suite, names in RELEASED[seed].items() for name in names} - keys == set()
