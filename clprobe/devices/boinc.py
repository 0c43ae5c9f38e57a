"""Reads the GPU assignment from BOINC's init_data.xml.

The file holds the user's account key, so no message here may quote from it.
"""

import html
import re
from pathlib import Path

from clprobe.common.files import read_text
from clprobe.common.problems import InputError
from clprobe.devices.selection import BoincAssignment

# BOINC writes the file with printf and escapes neither paths nor preferences, so it need not be well-formed.
# Like BOINC's own reader, this one looks for the tags. Those inside a project's preferences are not BOINC's.
_FOREIGN = re.compile(r"<!--.*?(?:-->|\Z)|<(\w{1,20}_preferences)>.*?(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)


def read_assignment(path: Path) -> BoincAssignment:
    text = _FOREIGN.sub("", read_text(path))
    if not re.search(r"<app_init_data[\s>]", text, re.IGNORECASE):
        raise InputError(f"{path} is not a BOINC init_data.xml: it has no app_init_data element")
    if not re.search(r"</app_init_data\s*>", text, re.IGNORECASE):
        raise InputError(f"{path} is cut off: app_init_data is not closed")

    def value(tag: str) -> str:
        values = {content.strip() for content in re.findall(rf"<{tag}\s*>([^<]*)<", text, re.IGNORECASE)}
        if len(values) > 1:
            raise InputError(f"{path} has {tag} twice, with different values")
        return html.unescape(values.pop()) if values else ""

    def index(tag: str) -> int:
        if not re.fullmatch(r"(-?\d{1,9})?", value(tag)):
            raise InputError(f"{path}: {tag} is not a whole number")
        return int(value(tag) or -1)

    task = BoincAssignment(value("gpu_type"), index("gpu_opencl_dev_index"), index("gpu_device_num"))
    numbered = max(task.index_in_platform, task.index_in_vendor) >= 0
    if task.gpu_type and not numbered:
        raise InputError(f"{path} has a gpu_type, but neither gpu_opencl_dev_index nor gpu_device_num")
    if numbered and not task.gpu_type:
        raise InputError(f"{path} numbers a GPU, but has no gpu_type")
    return task
