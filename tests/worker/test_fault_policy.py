"""What is tried again, and what a driver's words mean, directly."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clprobe.devices.fault_policy import FaultPolicy, is_unforgivable, retry_for, with_shortage
from clprobe.worker.client import Route, Target
from clprobe.worker.clock import Clock
from clprobe.worker.faults import Fault, Shortage, describe_end, shortage_in
from clprobe.worker.session import Session

FULL = Shortage("disk", "No space left on device")
DEVICE, HOST = "alone on the device", "alone on the host"


def fault(kind, phase="build", **more):
    return Fault(kind, "d", phase, "working", "why", **more)


@pytest.mark.parametrize(
    ("given_fault", "plain", "judging", "plain_test", "judging_test"),
    [
        (fault("rejected", log="k.cl:1:1: error: no"), None, None, None, None),
        (fault("rejected", printed="Invalid option"), None, None, None, None),
        (fault("rejected"), None, DEVICE, None, DEVICE),
        (fault("crashed", printed="fatal error"), None, DEVICE, None, DEVICE),
        *(
            (fault(kind, phase), None, DEVICE, None, DEVICE)
            for kind in ("failed", "crashed", "exited", "hung")
            for phase in ("build", "run")
        ),
        *((fault(kind, "context"), HOST, HOST, HOST, HOST) for kind in ("busy", "starved", "killed")),
        *((fault(kind, "run"), HOST, HOST, None, None) for kind in ("starved", "killed")),
        (fault("exited", shortage=FULL), HOST, HOST, HOST, HOST),
        (fault("crashed", "run", shortage=FULL), HOST, HOST, None, None),
        *((fault(kind, "run"), None, None, None, None) for kind in ("deadline", "bug")),
    ],
)
def test_what_is_tried_again(given_fault, plain, judging, plain_test, judging_test):
    assert [
        retry_for(given_fault, is_judging=is_judging, tests_kernels=tests_kernels)
        for tests_kernels in (False, True)
        for is_judging in (False, True)
    ] == [plain, judging, plain_test, judging_test]


@pytest.mark.parametrize("phase", ["start", "load", "list", "context", "build", "run", "exit"])
def test_only_a_running_kernel_is_beyond_a_second_try(phase):
    assert is_unforgivable(fault("crashed", phase), True) == (phase == "run")
    assert not is_unforgivable(fault("crashed", phase), False)


@pytest.mark.parametrize(
    ("kind", "becomes", "shortage"),
    [
        ("rejected", "starved", FULL),
        *((kind, kind, FULL) for kind in ("crashed", "exited", "hung", "failed", "starved", "killed")),
        *((kind, kind, None) for kind in ("bug", "deadline")),
    ],
)
@pytest.mark.parametrize("where", ["log", "printed", "detail"])
def test_words_never_cancel_a_crash(kind, becomes, shortage, where):
    said = replace(fault(kind), **{where: "write: No space left on device"})
    judged = with_shortage(said, b"")
    assert (judged.kind, judged.shortage, judged.is_conclusive) == (becomes, shortage, False)
    assert FULL.phrase in str(judged) or not shortage or kind == "starved"
    assert with_shortage(said, b"// No space left on device") == said


@pytest.mark.parametrize(
    ("text", "resource"),
    [
        ("LLVM ERROR: IO failure on output stream: No space left on device", "disk"),
        ("ld: final link failed: Disk quota exceeded", "disk"),
        ("k.cl:1:2: warning: odd\nterminate called after throwing 'std::bad_alloc'", "other"),
        ("k.cl:1:10: fatal error: cannot open file 'a.h': Too many open files", "other"),
        ("error: k.cl:1:10: cannot open file 'a.h': Too many open files", "other"),
        ('tile.h:1:2: error: "File too large for this tile"', None),
        ("error: /src/tile.h:1:2: File too large", None),
        ("tile.h:1:2: error: x\n#error File too large\n ^", None),
        ("    1 | #error File too large", None),
        ('"tile.h", line 1: catastrophic error: File too large', None),
        ("all is well", None),
    ],
)
def test_a_shortage_is_told_from_the_users_words(text, resource):
    shortage = shortage_in(text)
    assert (shortage and shortage.resource) == resource


@given(st.text(st.characters(exclude_characters="\n'"), max_size=20), st.integers(1, 9999))
def test_no_error_directive_is_a_shortage(words, line):
    message = f"{words} File too large {words}"
    assert shortage_in(f"a b.h:{line}:2: error: {message}\n#error {message}\n ^~~") is None


@pytest.mark.parametrize(
    ("status", "end"),
    [
        (-11, ("crashed", "SIGSEGV")),
        (-9, ("killed", "SIGKILL")),
        (-24, ("killed", "SIGXCPU")),
        (-25, ("killed", "SIGXFSZ")),
        (-99, ("crashed", "signal 99")),
        (0, ("exited", "status 0")),
        (3, ("exited", "status 3")),
        (0xC0000000, ("crashed", "exception 0xc0000000")),
        (None, ("crashed", "it closed clprobe's pipe")),
    ],
)
def test_how_a_child_ended(status, end):
    assert describe_end(status) == end


class ScriptedWorker:
    def __init__(self, call):
        self.call, self.kill = call, lambda: None


class ScriptedSession(Session):
    """Its children end each request as the script says: with a fault, or else with a reply."""

    def __init__(self, script, tests_kernels):
        super().__init__(Clock(30), tests_kernels=tests_kernels)
        self.script, self.children, self.kept = list(script), 0, 0

    def take(self, route):
        return ScriptedWorker(self.answer)

    def start(self, target):
        self.children += 1
        return self.take(None)

    def holders(self, route):
        return frozenset()

    def give_back(self, worker):
        self.kept += 1

    def answer(self, asked, on_item):
        if outcome := self.script.pop(0):
            raise outcome
        return "reply"


CRASH, KILL, REFUSAL = fault("crashed"), fault("killed"), fault("rejected", log="error: no")
RUN_CRASH = fault("crashed", "run")


@pytest.mark.parametrize(
    ("script", "is_judging", "tests_kernels", "raised", "noted"),
    [
        ([None], False, True, None, []),
        ([CRASH], False, False, ("crashed", False), []),
        ([REFUSAL], True, False, ("rejected", False), []),
        ([KILL, None], False, True, None, [("killed", True)]),
        ([KILL, KILL], False, False, ("killed", False), []),
        ([KILL, CRASH], False, False, ("crashed", False), [("killed", False)]),
        ([CRASH, None], True, True, None, [("crashed", True)]),
        ([CRASH, CRASH], True, False, ("crashed", False), []),
        ([CRASH, REFUSAL], True, False, ("rejected", False), [("crashed", False)]),
        ([KILL, CRASH, None], True, False, None, [("killed", True), ("crashed", True)]),
        ([RUN_CRASH, None], True, False, None, [("crashed", True)]),
        ([RUN_CRASH, None], True, True, ("crashed", True), []),
        ([fault("killed", "run")], False, True, ("killed", False), []),
    ],
)
def test_every_fault_is_raised_or_noted(script, is_judging, tests_kernels, raised, noted):
    session = ScriptedSession(script, tests_kernels)
    policy = FaultPolicy(session, Route(Target("d")), SimpleNamespace(located="0:0 card", type="gpu"))
    try:
        reply, ending = policy.judge(None, b"") if is_judging else policy.ask(None), None
    except Fault as caught:
        reply, ending = "reply", (caught.kind, caught.was_absorbed)
        assert caught.device == "0:0 card"
    assert (reply, ending, session.script) == ("reply", raised, [])
    assert [(incident.kind, incident.was_absorbed) for incident in session.settle()] == noted
    assert session.children == len(script) - 1  # each further try is in a new child
    assert session.kept == (script[-1] in (None, REFUSAL))
