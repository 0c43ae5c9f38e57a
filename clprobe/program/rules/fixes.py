"""Rewrites a fix that is meant for this shell, so that it reaches the user's program."""

from clprobe.common.fixes import Fix, JoinGroup, SetToNewFolder, SetVariable, do
from clprobe.host.variables import SHOWN
from clprobe.program.reach.records import Reach
from clprobe.program.records import Program


def for_program(program: Program, fix: Fix) -> Fix:
    reach = program.reach
    joined = [step.group for step in fix.steps if isinstance(step, JoinGroup)]
    if joined and reach.user:
        if all(node.user_is_member for node in reach.nodes or () if node.group in joined):
            return Fix(
                f"{reach.user} has joined {', '.join(joined)} since: log in again, and restart the program."
            )
        return do(*(JoinGroup(group, reach.user) for group in joined), remark="then restart the program")
    settings = [step for step in fix.steps if isinstance(step, SetVariable | SetToNewFolder)]
    changed = [step for step in settings if step.name in reach.changed]
    secret = [
        step.name
        for step in changed
        if isinstance(step, SetVariable) and step.value and step.name not in SHOWN
    ]
    if not secret and (not settings or (program.command and not changed) or len(settings) < len(fix.steps)):
        return fix
    values = {
        step.name: step.value if isinstance(step, SetVariable) else "A-FOLDER-THAT-IT-MAY-WRITE"
        for step in settings
    } | dict.fromkeys(secret, "ITS-VALUE-IN-THIS-SHELL")
    if reach.service:
        lines = (
            f"UnsetEnvironment={name}" if value is None else f'Environment="{name}={value}"'
            for name, value in values.items()
        )
        return in_the_unit(reach, " and ".join(lines))
    words = " and ".join(
        f"unset {name}" if value is None else f"set {name}={value}" for name, value in values.items()
    )
    return Fix(f"In the script or settings that start the program, {words}. Then start it again.")


def in_the_unit(reach: Reach, lines: str) -> Fix:
    systemctl = "systemctl --user" if reach.is_user_service else "systemctl"
    return Fix(f"With `{systemctl} edit {reach.service}`, add {lines} under [Service]. Then restart it.")


# Next steps that `--rerun` takes. Where it was given, reruns.py puts others in their place.
RERUN = Fix(
    "Read the program's own messages. With --rerun before the `--`, clprobe tries other drivers and settings."
)
VERIFY = Fix(
    "Add --verify before the `--`. That replays the launch, and finds the line of an access out of bounds."
)
