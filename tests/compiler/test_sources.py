"""Probe headers and includes, on seeded random input."""

import struct
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from clprobe.compiler import includes
from clprobe.compiler.probes import probe


def parse(source):
    return probe.parse(Path("p.cl"), f"{source}\nkernel void probe(global int *in, global int *out) {{}}")


@pytest.mark.parametrize(
    ("expect", "output", "message"),
    [
        ("[4, 5, 6, 7]", struct.pack("=4i", 4, 5, 0, 0), "out[2] is 0, expected 6"),
        ("[-3]", struct.pack("=i", -20), "out[0] is -20, expected -3"),
        ("[3]", struct.pack("=i", -20), "out[0] is -20, expected 3"),
        ("[0x3]", struct.pack("=i", -1), "out[0] is 0xffffffff, expected 0x3"),
        ("[0.1]", struct.pack("=f", 0.5), "out[0] is 0.5, expected 0.100000001"),
        ("[0xF0, 0xFF]", struct.pack("=2i", 0xF0, 0xFE), "out[1] is 0xfe, expected 0xff"),
        ("[0x1, 1.5]", struct.pack("=if", 1, 2.5), "out[1] is 2.5, expected 1.5"),
    ],
)
def test_a_wrong_result_names_its_first_wrong_value(expect, output, message):
    parsed = parse(f"/* clprobe\nexpect = {expect}\n*/")
    assert parsed.layouts[0].mismatches(output, parsed.ulp, parsed.expects_bit_patterns)[0] == message


@pytest.mark.parametrize(
    "opening", ["/* clprobe # mine\n", "/*! clprobe\n", "/** CLPROBE: ", "/*\n * clprobe\n"]
)
def test_headers_as_people_open_them(opening):
    assert parse(f"{opening}expect = [1]\n*/").layouts


@pytest.mark.parametrize(
    "comment",
    [
        "/* clprobe mine\nexpect = [1] */",
        "/* clprob\nexpect = [1] */",
        '/* (c) Someone\nclprobe\nmacro = "X" */',
        "// clprobe\n// expect = [1]",
        "/* expect = [1] */",
        '/* clprobe\nmacro = "X" */ /* clprobe\nexpect = [1] */',
    ],
)
def test_what_looks_like_a_header_is_not_passed_over(comment):
    with pytest.raises(ValueError, match="header"):
        parse(comment)


@pytest.mark.parametrize(
    "comment", ["/* clprobe checks this */", "// for clprobe", 'char *s = "/* clprobe\\n";']
)
def test_a_mention_is_no_header(comment):
    assert parse(comment).macro == "HAVE_P"


@given(st.text("aZ_9 ;$(é-", max_size=3))
def test_a_macro_is_accepted_exactly_if_it_is_a_c_name(macro):
    source = f'/* clprobe\nmacro = "{macro}"\n*/'
    if macro.isidentifier() and macro.isascii():
        assert parse(source).macro == macro
    else:
        with pytest.raises(ValueError, match="not a valid macro name"):
            parse(source)


NOISE = [
    "#warning don't use k/*.cl",
    "/*",
    "*/",
    "/* a */",
    "//",
    '"',
    "'",
    "#if 0",
    "#endif",
    "\\",
    "\\ ",
    "x",
]
INCLUDES = [
    '#include "a.h"',
    "# /* c */ include <b.h>",
    '%:include/**/"c.h"',
    '#inc\\\nlude "d.h"',
    "#include NAME",
]
PIECES = st.tuples(st.sampled_from(NOISE + INCLUDES), st.sampled_from(["\n", "\n", " "])).map("".join)


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(source=st.lists(PIECES, min_size=3, max_size=10).map("".join))
@example(source='#warning don\'t use k/*.cl\n#include "a.h"\n')
@example(source='#if 0\ndon\'t /*\n#endif\n#include "a.h"\n')
@example(source='#include <sub/*x.h>\n#include "a.h"\n')
@pytest.mark.slow
def test_no_include_that_a_real_preprocessor_follows_is_missed(tool, tmp_path, source):
    (tmp_path / "sub").mkdir(exist_ok=True)
    for name in ("a.h", "b.h", "c.h", "d.h", "sub/*x.h"):
        (tmp_path / name).write_text("")
    command = [tool("clang"), "-E", "-H", "-I.", '-DNAME="a.h"', "-"]
    listed = subprocess.run(command, input=source, cwd=tmp_path, capture_output=True, text=True).stderr
    read = {Path(line[2:]).name for line in listed.splitlines() if line.startswith(". ")}
    found = includes.follow([(tmp_path, source)], [], "")
    assert read <= {path.name for path in found.files} or ("NAME" in source and found.doubt)
