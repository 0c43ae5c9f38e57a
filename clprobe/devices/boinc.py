"""Reads the GPU assignment from BOINC's init_data.xml.

The file holds the user's account key, so no message here may quote from it.
"""

import re
from pathlib import Path
from xml.etree import ElementTree

from clprobe.common.files import read_text, to_bytes
from clprobe.common.problems import InputError
from clprobe.devices.selection import Assignment


def read_assignment(path: Path) -> Assignment:
    # User and team names may be in any encoding, and are of no interest.
    text = to_bytes(read_text(path)).decode("utf-8", "replace")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        line = error.position[0] + text[: len(text) - len(text.lstrip())].count("\n")
        raise InputError(f"{path} is not well-formed XML at line {line}") from None
    if root.tag.lower() != "app_init_data":
        raise InputError(f"{path} is not a BOINC init_data.xml: its root element is not app_init_data")
    fields = {child.tag.lower(): (child.text or "").strip() for child in root}

    def index(tag: str) -> int:
        if not re.fullmatch(r"(-?\d{1,9})?", fields.get(tag, "")):
            raise InputError(f"{path}: {tag} is not a whole number")
        return int(fields.get(tag) or -1)

    task = Assignment(fields.get("gpu_type", ""), index("gpu_opencl_dev_index"), index("gpu_device_num"))
    numbered = max(task.index_in_platform, task.index_in_vendor) >= 0
    if task.gpu_type and not numbered:
        raise InputError(f"{path} has a gpu_type, but neither gpu_opencl_dev_index nor gpu_device_num")
    if numbered and not task.gpu_type:
        raise InputError(f"{path} numbers a GPU, but has no gpu_type")
    return task
