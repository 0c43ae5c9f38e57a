"""The verdict on a launch. Blame needs positive evidence: that the checker found nothing is not enough."""

from clprobe.program.replay import sources
from clprobe.program.replay.records import Evidence, Verdict
from clprobe.worker.launches import Difference, Launch

# A few values may flip at a threshold, and a filter of the hardware has few bits.
_GROSS_AMOUNT, _GROSS_SHARE = 0.02, 0.01
_MOST = 0.25  # of the values, which no edge of an image has


def size_of(difference: Difference) -> str:
    words = f"{difference['wrong']:,} of {difference['written']:,} values"
    return f"{words}, by up to {difference['amount']:.2g} of the largest"


def is_gross(difference: Difference | None, is_exact: bool) -> bool:
    if not difference:
        return False
    return is_exact or (
        difference["amount"] >= _GROSS_AMOUNT and difference["wrong"] >= _GROSS_SHARE * difference["written"]
    )


def is_confirmed(evidence: Evidence) -> bool:
    """By another driver."""
    others = (reference for reference in evidence.references if not reference.is_unoptimised)
    return evidence.after is not None and any(not reference.difference for reference in others)


def difference_of(evidence: Evidence) -> Difference | None:
    """From the references, where none confirms the launch and rounding does not explain it."""
    if is_confirmed(evidence) or evidence.is_sensitive:
        return None
    references = (*evidence.agreeing, *evidence.references)
    return next((reference.difference for reference in references if reference.difference), None)


def needs_checker(evidence: Evidence) -> bool:
    has_crashed = evidence.has_crashed or evidence.crash_alone
    return bool(
        has_crashed
        or evidence.overrun
        or evidence.variation
        or evidence.from_saved
        or difference_of(evidence)
    )


def _matters(difference: Difference | None, evidence: Evidence) -> bool:
    return difference is not None and not (difference["is_reordered"] and "atomics" in evidence.doubt)


def doubt_of(evidence: Evidence, launch: Launch, code: str, is_on_gpu: bool) -> str:
    """Why sound devices may differ. Most reasons are void if its own device agrees without its optimiser."""
    difference = difference_of(evidence)
    if evidence.firm_doubt or not difference:
        return evidence.firm_doubt or evidence.doubt
    if not difference["type"].startswith("float") and (undefined := sources.maybe_undefined(code)):
        return undefined
    if any(reference.is_unoptimised for reference in evidence.agreeing):
        return ""
    if evidence.doubt or any(reference.is_gpu == is_on_gpu for reference in evidence.agreeing):
        return evidence.doubt
    if not launch["is_exact"] and not difference["type"].startswith("float"):
        return "devices may differ in how they turn a float that is out of range into an integer"
    if (
        any(memory["image"] for memory in launch["memories"])
        and difference["wrong"] < _MOST * difference["written"]
    ):
        return "devices differ in what they read outside an image"
    return ""


def _is_the_programs_bug(evidence: Evidence, is_exact: bool, has_program_failed: bool) -> bool:
    check, variation = evidence.check, evidence.variation
    is_clean, bug = bool(check and check.is_clean), check.bug if check else None
    elsewhere = [reference.has_overrun for reference in evidence.references if not reference.is_unoptimised]
    if evidence.overrun and (bug or (any(elsewhere) if elsewhere else not is_clean)):
        return True
    if "padding" in evidence.firm_doubt and (not bug or "unset" in bug.fault):
        return False  # copying a struct copies its unset padding
    if variation and (variation.cause == "unwritten" or (variation.cause == "filler" and not is_clean)):
        return bool(bug) or "atomics" not in evidence.doubt
    if not bug:
        return False
    has_crashed = evidence.has_crashed or evidence.crash_alone
    if (has_crashed and "unset" not in bug.fault) or (has_program_failed and bug.fault == "invalid write"):
        return True
    # A stray read or an unset value would have shown with the other bytes, but a race may repeat exactly.
    may_repeat = bug.fault not in ("invalid read", "use of an unset value")
    differences = [evidence.from_saved, difference_of(evidence) if may_repeat else None]
    differences += [variation.difference] if variation and (may_repeat or variation.cause != "group") else []
    return any(is_gross(one, is_exact) and _matters(one, evidence) for one in differences)


def verdict(evidence: Evidence, is_exact: bool, doubt: str, has_program_failed: bool) -> Verdict:
    if evidence.obstacle:
        return "unchecked"
    if _is_the_programs_bug(evidence, is_exact, has_program_failed):
        return "program-bug"
    difference, variation = difference_of(evidence), evidence.variation
    is_unsteady = variation or (evidence.from_saved and not is_confirmed(evidence))
    if "atomics" in evidence.doubt and is_unsteady and not evidence.has_crashed:
        return "repeats"  # their order decides its result, so there is nothing to compare
    is_comparable = not variation or variation.cause == "group"  # as the references had one size of groups
    went_wrong_again = bool(evidence.has_crashed and evidence.crash_alone) or (
        is_gross(difference, is_exact) and not evidence.from_saved and is_comparable
    )
    if went_wrong_again and evidence.agreeing and evidence.check and evidence.check.is_clean and not doubt:
        return "driver-fault"
    if evidence.crash_alone and not evidence.has_crashed:
        return "unchecked"
    differences = filter(None, [difference, variation and variation.difference, evidence.from_saved])
    if evidence.has_crashed or evidence.overrun or any(_matters(one, evidence) for one in differences):
        return "differs"
    return "agrees" if evidence.references else "repeats"
