from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from clprobe.check import checklist
from clprobe.check.records import Baseline, Check, Requirements
from clprobe.commands import choice
from clprobe.common.problems import INTERNAL, Problem
from clprobe.common.text import counted
from clprobe.compiler.folders import Folders
from clprobe.devices.cards.watch import CardHistory
from clprobe.devices.model import Device
from clprobe.devices.selection import Selector
from clprobe.worker.session import Session


@dataclass(frozen=True)
class Verdict:
    checks: Sequence[Check] = ()
    devices: Sequence[Device] = ()
    cards: Sequence[CardHistory] = ()
    seconds: float = field(default=0, metadata=INTERNAL)


def run(session: Session, selector: Selector, needs: Requirements, baselines: Sequence[Baseline]) -> Verdict:
    session.allowed = needs.allowed
    chosen = choice.look(session, selector, with_cards=True)
    folders = Folders(session.scratch_folder)
    expectations = []
    for baseline in baselines:
        from clprobe.check.baseline import expectations_here  # plain `check` should not pay for it

        session.report(*baseline.doubts)
        for expectation in expectations_here(baseline, selector, chosen.inventory.platforms):
            probes = {name: probe.anchored(folders) for name, probe in expectation.probes.items()}
            expectations.append(replace(expectation, probes=probes))
    features = [probe.anchored(folders) for probe in needs.features]
    needs = replace(needs, features=features, baseline=expectations)
    checks, cards = checklist.run(session, chosen.inventory, selector, chosen.devices, needs)
    if failed := [check for check in checks if not check.ok]:
        names = ", ".join(dict.fromkeys(check.name for check in failed))
        session.report(Problem("check-failed", "error", f"{counted(len(failed), 'check')} failed: {names}"))
    return Verdict(checks, chosen.devices, cards, session.clock.elapsed)
