"""Properties of the parsers that we wrote, on seeded random input."""

import io
import json
import struct
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clprobe.common.problems import InputError
from clprobe.common.text import format_bytes, parse_size, visible
from clprobe.compiler import buildlog, ctext, options
from clprobe.compiler.probes import probe, twins
from clprobe.devices import selection
from clprobe.devices.model import Device, Platform
from clprobe.devices.properties import DEVICE
from clprobe.snapshots import diff
from clprobe.snapshots import reading as snapshots


def glued(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=25).map("".join)


macros = st.from_regex(r"[A-Z_][A-Z0-9_]{0,5}", fullmatch=True)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@given(st.integers(0, 10**9), st.integers(1, 4), st.sampled_from(["", " "]), st.booleans())
def test_sizes_scale_by_their_suffix(number, power, space, lower):
    text = f"{number}{space}{(str.lower if lower else str)(' KMGT'[power])}"
    assert parse_size(text).bytes == parse_size(text + "iB").bytes == number * 1024**power
    assert parse_size(text + "B").bytes == number * 1000**power


@given(st.integers(1, 1 << 50))
def test_a_printed_size_reads_back(size):
    assert abs(parse_size(format_bytes(size)).bytes - size) <= size / 1000


@given(st.text("09", min_size=1, max_size=3), st.sampled_from([*"-+_e²٣,", ".."]), st.sampled_from(["", "M"]))
def test_what_only_python_takes_for_a_number_is_no_size(digits, odd, unit):
    with pytest.raises(ValueError, match="is not a size"):
        parse_size(f"{digits}{odd}{digits}{unit}")


def test_every_control_character_and_line_break_is_spelled_out():
    everything = "".join(map(chr, range(0x10000)))
    shown = visible(everything)
    assert not {"Cc", "Cs", "Zl", "Zp"} & set(map(unicodedata.category, shown))
    assert "é" in shown and visible(shown) == shown


@st.composite
def machines(draw):
    platforms = []
    for index in range(draw(st.integers(1, 3))):
        devices = []
        for place in range(draw(st.integers(0, 3))):
            found = {
                "CL_DEVICE_NAME": draw(st.sampled_from(["RTX 4090", "H100", "gfx1100", ""])),
                "CL_DEVICE_VENDOR": draw(st.sampled_from(["NVIDIA Corporation", "AuthenticAMD", "Mesa"])),
                "CL_DEVICE_TYPE": draw(
                    st.lists(st.sampled_from(["CL_DEVICE_TYPE_GPU", "CL_DEVICE_TYPE_CPU"]))
                ),
            }
            devices.append(Device.described(f"{index}:{place}", "P", False, None, found, {}))
        platforms.append(
            Platform(
                index=index,
                name="P",
                vendor="",
                version="",
                driver="",
                bundled=False,
                devices=tuple(devices),
                route=None,
            )
        )
    return platforms


def selected(platforms, **given):
    return [
        each
        for platform in selection.select(
            platforms,
            selection.Selector(**{f"{option}s": (value,) for option, value in given.items() if value}),
        )
        for each in platform.devices
    ]


@given(machines(), st.sampled_from([None, "gpu", "cpu"]), st.sampled_from([None, "nvidia", "ati", "mes"]))
def test_each_match_is_found_by_its_id_and_its_place(platforms, kind, vendor):
    matches = selected(platforms, type=kind, vendor=vendor)
    for place, device in enumerate(matches):
        assert selected(platforms, device=f" {device.id} ") == [device]
        assert selected(platforms, type=kind, vendor=vendor, device=str(place)) == [device]
    assert selected(platforms, type=kind, vendor=vendor, device=str(len(matches))) == []


@given(machines(), st.text() | glued(*"0149:.-fGPU² "))
def test_no_selector_raises_and_a_name_that_nothing_has_matches_nothing(platforms, text):
    for option in ("platform", "vendor", "device"):
        assert set(selected(platforms, **{option: text})) <= set(selected(platforms))
        assert selected(platforms, **{option: f"{text}zz"}) == []


@given(st.sampled_from(list(DEVICE.values())), st.binary(max_size=140))
def test_any_bytes_decode_to_json_or_an_error(row, data):
    try:
        value = row.decode(data)
    except ValueError as error:
        assert "driver wrote" in str(error) or "topology" in str(error)
    else:
        assert json.loads(json.dumps(value)) == value


@given(
    macros,
    st.lists(st.integers(-(2**31), 2**32 - 1), min_size=1, max_size=5),
    st.sampled_from(["", "\n", "// x\n"]),
)
def test_a_header_reads_back(macro, words, before):
    parsed = probe.parse(
        Path("p.cl"), f'{before}/* clprobe\nmacro = "{macro}"\nexpect = {words}\n*/\nkernel probe'
    )
    assert parsed.macro == macro and parsed.body == "\nkernel probe"
    assert list(struct.unpack(f"{len(words)}I", parsed.layouts[0].expect)) == [word % 2**32 for word in words]


c_text = glued(
    "int x;", "(", ")", "\n", " ", '"a)\\n"', "')'", "/* MSTRINGIFY( */", "// );\n", "#if A\n", "#endif\n"
)


@given(c_text, st.sampled_from(["", "// (c)\n", "/* a\nb */ "]), st.sampled_from([")", ");", " ) ;\n// end"]))
def test_unwrapping_keeps_the_body_in_its_place(body, before, after):
    source = f"{before}MSTRINGIFY({body}{after}"
    unwrapped = ctext.unwrap(source)
    assert len(unwrapped) == len(source) and unwrapped.count("\n") == source.count("\n")
    assert unwrapped[len(before) :].rstrip() == (" " * len("MSTRINGIFY(") + body).rstrip()


@given(c_text)
def test_a_source_that_is_not_wrapped_is_left_alone(source):
    assert ctext.unwrap(source) == source


@given(c_text, macros)
def test_an_attribute_is_found_in_code_but_not_in_comments(noise, name):
    source = f"int y __attribute__((aligned(4), {name}));\n// __attribute__((hidden))\n{noise}"
    found = [twin.feature for twin in twins.twins(probe.parse(Path("p.cl"), source))]
    assert found == ["the attribute aligned", f"the attribute {name}"]


@given(
    st.lists(
        st.tuples(
            st.sampled_from("DU"), st.sampled_from("ABC"), st.sampled_from(["", " "]), glued(" ", "\n", "\t")
        )
    )
)
def test_a_flags_file_means_what_a_compiler_would_make_of_it(flags):
    defined = {}
    for kind, name, _, _ in flags:
        defined[name] = kind == "D"
    text = "".join(f"-{kind}{gap}{name} {space}" for kind, name, gap, space in flags)
    assert set(options.without_undefines(options.parse_flags(text))) == {
        f"-D{name}" for name in defined if defined[name]
    }


@given(st.lists(st.sampled_from(["-DA", '-DB="', '-DC="x y"', '-DD=x"', "# -DE"]), min_size=2, max_size=6))
def test_no_line_break_survives_a_flags_file(lines):
    assert options.parse_flags("\n".join(lines)) == [line for line in lines if not line.startswith("#")]


def info(properties):
    owner = {"name": "N", "properties": properties, "errors": {}}
    platforms = [{**owner, "properties": {}, "devices": [owner]}]
    return {"schema": 1, "command": "info", "host": "h", "problems": [], "platforms": platforms}


def compared(text):
    return diff.compare(snapshots.read([Path("-")], io.BytesIO(text.encode())))


@given(st.lists(st.dictionaries(st.sampled_from("ABC"), st.integers(0, 2)), min_size=2, max_size=6))
def test_hosts_are_grouped_exactly_by_their_values(hosts):
    result = compared("\n".join(f"n{place}: {json.dumps(info(each))}" for place, each in enumerate(hosts)))
    assert len(result.groups) == len({frozenset(each.items()) for each in hosts})
    assert {each.key[-1] for each in result.differences} == {
        k for k in "ABC" if len({h.get(k) for h in hosts}) > 1
    }
    for difference in result.differences:
        for variant in difference.values:
            assert all(
                hosts[int(name[1:])].get(difference.key[-1]) == variant.value for name in variant.hosts
            )


@given(values, st.sampled_from([*info({}), "properties", "line"]))
def test_no_node_is_ever_dropped(value, place):
    odd = (
        value
        if place == "line"
        else info({"X": value})
        if place == "properties"
        else info({}) | {place: value}
    )
    try:
        result = compared(f"good: {json.dumps(info({}))}\nodd: {json.dumps(odd)}")
    except InputError as error:
        assert "odd has the unknown schema" in str(error)
    else:
        assert "odd" in [*result.failed, *(host for group in result.groups for host in group.hosts)]


@pytest.mark.parametrize(
    ("line", "messages"),
    [
        ("warning: argument unused during compilation: '-I /a' [-Wunused-command-line-argument]", []),
        ("warning: argument unused during compilation: '-g' [-Wunused]", ["warning"]),
        ("ld.lld: error: undefined hidden symbol: other", ["error"]),
        ("error: <unknown>:0:0: local memory (400000) exceeds limit (65536)", ["error"]),
        ('(file=input,line=0,column=0,index=0): Unresolved external reference to "other".', ["error"]),
        ("warning: in kernel 'k': [RetryManager] Start recompilation of the kernel", []),
    ],
)
def test_lines_of_the_gpu_vendors_that_have_no_place(line, messages):
    found = buildlog.diagnostics(buildlog.rename(line, [buildlog.Part("k.cl")]))
    assert [(each.severity, each.file) for each in found] == [(severity, None) for severity in messages]
