"""Rewrites a fix that is meant for this shell, so that it reaches the user's program."""

from clprobe.common.fixes import Fix, JoinGroup, SetToNewFolder, SetVariable, do
from clprobe.doctor.program.records import Program


def for_program(program: Program, fix: Fix) -> Fix:
    joined = [step.group for step in fix.steps if isinstance(step, JoinGroup)]
    if joined and program.user:
        if all(node.user_is_member for node in program.nodes or () if node.group in joined):
            return Fix(
                f"{program.user} has joined {', '.join(joined)} since: log in again, and restart the program."
            )
        return do(*(JoinGroup(group, program.user) for group in joined), remark="then restart the program")
    settings = [step for step in fix.steps if isinstance(step, SetVariable | SetToNewFolder)]
    inherits_them = program.command and not any(step.name in program.changed for step in settings)
    if not settings or inherits_them or len(settings) < len(fix.steps):
        return fix
    values = {
        step.name: step.value if isinstance(step, SetVariable) else "A-FOLDER-THAT-IT-MAY-WRITE"
        for step in settings
    }
    if program.service:
        lines = (
            f"UnsetEnvironment={name}" if value is None else f'Environment="{name}={value}"'
            for name, value in values.items()
        )
        return in_the_unit(program, " and ".join(lines))
    words = " and ".join(
        f"unset {name}" if value is None else f"set {name}={value}" for name, value in values.items()
    )
    return Fix(f"In the script or settings that start the program, {words}. Then start it again.")


def in_the_unit(program: Program, lines: str) -> Fix:
    systemctl = "systemctl --user" if program.is_user_service else "systemctl"
    return Fix(f"With `{systemctl} edit {program.service}`, add {lines} under [Service]. Then restart it.")


# Next steps that `--rerun` takes. Where it was given, rerun_rules.py puts others in their place.
RERUN = Fix(
    "Read the program's own messages. With --rerun before the `--`, clprobe tries other drivers and settings."
)
RERUN_ON_OCLGRIND = Fix(
    "Add --rerun before the `--`. With Oclgrind installed, that finds the line of an access out of bounds."
)
