"""The JSON object that every command prints under --json. See docs/json.md."""

import dataclasses
import json
import platform
import re
from collections.abc import Mapping, Sequence
from typing import Any

from clprobe import SCHEMA, __version__
from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem, has_error
from clprobe.render import shells


def fields_of(record: Any) -> dict[str, Any]:
    """A dataclass's public fields."""
    public = (field.name for field in dataclasses.fields(record) if not field.metadata.get("internal"))
    return {name: getattr(record, name) for name in public}


def dump(command: str, problems: Sequence[Problem], fields: Mapping[str, object], pretty: bool) -> str:
    envelope = {
        "schema": SCHEMA,
        "clprobe": __version__,
        "command": command,
        "host": platform.node(),
        "ok": not has_error(problems),
        "problems": problems,
        **fields,
    }
    text = json.dumps(envelope, default=_plain_data, ensure_ascii=False, indent=2 if pretty else None)
    # ASCII survives every shell's redirection. A path's stray bytes must not become lone surrogates.
    return re.sub(r"[^\x00-\x7e]+", _escaped, text) + "\n"


def _escaped(run: re.Match[str]) -> str:
    return json.dumps(run[0].encode(errors="replace").decode())[1:-1]


def _plain_data(record: Any) -> object:
    return shells.one_line(record) if isinstance(record, Fix) else fields_of(record)
