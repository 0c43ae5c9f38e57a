"""Our constants against the Khronos headers, as a C compiler reads them."""

import re
import subprocess
from pathlib import Path

from rig import compile_c

from clprobe.devices import symbols
from clprobe.devices.properties import DEVICE, PLATFORM
from clprobe.worker import status


def our_constants():
    tables = [status.NAMES, *(table for name, table in vars(symbols).items() if name.isupper())]
    constants = {name: code for table in tables for code, name in table.items()}
    return constants | {name: row.code for name, row in (PLATFORM | DEVICE).items()}


def test_constants_agree_with_the_khronos_headers(need, tool, tmp_path):
    tool("cc")
    need(Path("/usr/include/CL/opencl.h").exists(), "the OpenCL headers")
    ours = our_constants()
    prints = "".join(
        f'#ifdef {name}\nprintf("{name} %lld\\n", (long long){name});\n#endif\n' for name in ours
    )
    source = tmp_path / "constants.c"
    source.write_text(f"#include <stdio.h>\n#include <CL/opencl.h>\nint main(void) {{\n{prints}}}")
    program = compile_c(
        tmp_path / "constants", "-DCL_TARGET_OPENCL_VERSION=300", "-DCL_ENABLE_BETA_EXTENSIONS", source
    )
    printed = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    theirs = {name: int(value) for name, value in re.findall(r"(\w+) (-?\d+)", printed)}
    assert len(theirs) > 0.8 * len(ours)  # the rest are newer than the headers, or a vendor's own
    assert {name: ours[name] for name in theirs} == theirs
