"""`--allow`: a check that failed only through an allowed problem is skipped, and never passed."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from clprobe.check.records import Check
from clprobe.common.problems import Problem

# Every problem that `check` can report, but for those below. A test holds this to the docs.
ALLOWABLE = frozenset(
    """
    baseline-doubtful cache-unusable card-lost card-state-unknown card-xid corrected-errors cpu-fallback
    device-busy device-failed device-node-denied device-node-missing device-shared devices-hidden
    driver-crashed driver-crashed-at-exit driver-differs driver-disabled driver-duplicate driver-exited
    driver-exited-at-exit driver-failed driver-hung driver-hung-at-exit driver-no-platform
    driver-unregistered drivers-conflict drivers-hidden gpu-driver-lacks-opencl gpu-duplicate gpu-limited
    gpu-unserved host-trouble icd-empty icd-folder-unread icd-malformed icd-misnamed icd-unreadable
    in-service intel-legacy layer-broken library-dependency-missing library-is-loader library-missing
    library-not-icd library-off-path library-shadowed library-unloadable library-wrong-architecture
    link-errors link-narrowed loader-unusable loaders-disagree memory-errors memory-mostly-untested
    no-compiler no-driver no-linker nvidia-version-mismatch platform-empty pocl-cache-unusable
    registry-value-wrong rusticl-disabled rusticl-missing selftest-untested system-loader-missing throttling
    variable-harmful variable-needed wrong-result wsl
    """.split()  # noqa: SIM905
)
NEVER_ALLOWED = {
    "check-failed": "it only sums up the checks",
    "no-device": "nothing would be left to check",
    "deadline-passed": "the run would be unfinished",
    "internal-error": "the run would be unfinished",
}


def applied(check: Check, allowed: Collection[str]) -> Check:
    if check.ok or check.problem not in allowed:
        return check
    return replace(check, ok=True, skipped=True, message=f"{check.message} (--allow {check.problem})")


def without_repeats(findings: Sequence[Problem], reported: Sequence[Problem]) -> list[Problem]:
    """A busy card is a shared one, and needs no second allowance for that."""
    busy = {problem.device for problem in reported if problem.id == "device-busy" and problem.allowed}
    return [problem for problem in findings if problem.id != "device-shared" or problem.device not in busy]
