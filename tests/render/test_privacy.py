"""What `doctor --report` takes out, and what it leaves."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rig import NVIDIA

from clprobe.host.identity import Identity
from clprobe.render.privacy import without_names
from clprobe.render.secret_options import without_secrets

WHO = Identity(
    frozenset({"nvidia", "ubuntu", "zoe"}),
    frozenset({"/u/zoe"}),
    frozenset({"n7", "gpu"}),
    frozenset({"lab.org"}),
)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("nvidia.icd libnvidia-opencl.so.1 /usr/local/nvidia/lib64, gpu, Ubuntu", None),
        ("/home/nvidia/lib:/u/zoe/lib:/u/zoey", "~/lib:~/lib:/u/zoey"),
        ("/u/zoe/u/zoe/lib", "~/u/<user>/lib"),
        ("/scratch/Zoe/n7.lab.org /afs/lab.org/x", "/scratch/<user>/<host> /afs/<domain>/x"),
        ("/net/n7.unknown.example/x, n7.icd, n70", "/net/<host>/x, <host>.icd, n70"),
    ],
)
def test_names(text, shown):
    assert without_names(text, WHO, ["Ubuntu 24.04"]) == (shown or text)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("-cl-std=CL2.0 -w -DFAST -O2", None),
        ("-DAPI_TOKEN=abcdef -D N=1", "-DAPI_TOKEN=<hidden> -DN=<hidden>"),
        ('-DKEY="two words" -I/secret/project --token abcdef', "-DKEY=<hidden> -I<hidden> --token <hidden>"),
    ],
)
def test_build_options(value, shown):
    assert without_secrets(value, [value]) == (shown or value)


@given(
    st.text("XYZ09=/+'\\", min_size=1, max_size=9),
    st.sampled_from(["-DT={}", "-D T={}", '-DT="{} x"', "--key={}"]),
)
def test_no_secret_is_left_wherever_it_is_quoted(ending, form):
    value = form.format(f"s3cret{ending}")
    text = (
        f"V={value}\n{value!r} breaks it\nthe driver printed: #define T s3cret{ending}{' x' * ('x' in form)}"
    )
    assert "s3cret" not in without_secrets(text, [value])


@pytest.mark.parametrize(
    ("value", "text", "shown"),
    [
        ("-DOP=error", "FAILED  1 error, 0 warnings", None),
        ("-DOP=error", "error[program-build-failed]: a build failed", None),
        (
            "-DOP=error",
            "the driver printed: k.cl:1: error: no error",
            "the driver printed: k.cl:1: error: no <value of OP>",
        ),
        ("-DCARD=H200 -DN=1000", "on NVIDIA H200, process 1000", None),
        ("-DN=1000", "line 1000: it has 1000 elements", "line 1000: it has <value of N> elements"),
        ("-DN=4", "line 4: 'float4' is not 'int[4]'", "line 4: 'float<hidden>' is not 'int[<hidden>]'"),
        ("-DN=4", "line 4: 'x' (vector of 4 'int' values)", "line 4: 'x' (vector of <hidden> 'int' values)"),
        ("-DN=4", "line 4: 'x64' has 2 arguments", None),
        ("-DN=4", "line 4: it is 'int[8]'", "line 4: it is 'int[<hidden>]'"),
        ("-DT=int", "line 1: 'int2' has no 'point'", "line 1: '<hidden>2' has no 'point'"),
        (
            "-DP=zq",
            "line 1: unknown 'a_zq_b' and 'zqgemm'",
            "line 1: unknown 'a_<hidden>_b' and '<hidden>gemm'",
        ),
        ("-DP=zq", "the compiler said: no symbol zq", "the compiler said: no symbol <hidden>"),
        ("-DP=a", "line 1: expected a type", None),
        ("-DA=0 -DB=3 -DC=1 -DS(x)=#x", "line 1: 'w0', 'sha1_update' and 'u32x' are unknown", None),
        ("-DS(x)=#x", "options  -DS(x)=#x", "options  -DS(x)=<hidden>"),
        ("", "line 2: ask Zoe for the key", "line 2: <hidden, as it may be an #error>"),
        ("", "line 2: ask Zoe for ...", "line 2: <hidden, as it may be an #error>"),
        ("", "line 2: #error directive: ask Zoe for the key", "line 2: <hidden, as it may be an #error>"),
        ("", 'line 3: "too old" [-Werror,-W#warnings]', "line 3: <hidden, as it may be an #error>"),
        ("-DX=expression", "line 1: expected expression", None),
        ("-DF=pw-secret.x", "line 1 of a.h: undeclared 'pw'", "line 1 of a.h: undeclared '<hidden>'"),
        ("-DF=secret", "line 1: unknown 'secret_init'", "line 1: unknown '<value of F>_init'"),
        ("-DF=secret", "the compiler said: no symbol secret", "the compiler said: no symbol <value of F>"),
        ("-DA=hidden -DB=value -DC=abcd", "line 1: 'abcd'", "line 1: '<value of C>'"),
        (
            '-DH="secret.h"',
            "the compiler cannot find secret.h",
            "the compiler cannot find <value of H>.<hidden>",
        ),
        ("error", "FAILED  1 error", None),
        ("-DN=7_hunter2", "line 1: invalid suffix '_hunter2'", "line 1: invalid suffix '<value of N>'"),
        (
            "-DS=0xC0FFEE",
            "line 1: duplicate case value '12648431'",
            "line 1: duplicate case value '<hidden>'",
        ),
        ("-DS=0x7777", "line 1: too large (30583 elements)", "line 1: too large (<hidden> elements)"),
        (
            '-DH="secret.h"',
            "line 3 of secret.h: expected ';'",
            "line 3 of <value of H>.<hidden>: expected ';'",
        ),
        (
            "-DF=secret",
            "line 1: no member in 'struct secret ...",
            "line 1: no member in 'struct <value of F> ...",
        ),
        (
            "-DF=secret",
            "line 1: static assertion failed: secret",
            "line 1: static assertion failed <hidden>",
        ),
        (
            "-DM=md5",
            "line 1: undeclared identifier 'hash_md5'",
            "line 1: undeclared identifier 'hash_<hidden>'",
        ),
        (
            "-DF=9876.54f",
            "line 1: changes from 9876.54 to 9876",
            "line 1: changes from <value of F> to <value of F>",
        ),
        ("-include /secret/x.h", "options  -include /secret/x.h", "options  -include <hidden>"),
        ("-isystemsecret", "options  -isystemsecret", "options  <hidden>"),
        ("-DS=float", "line 1: too large (30583 elements)", None),
        (
            "",
            "line 1: static_assert failed due to requirement 'a * 3 == 7' \"why\"",
            "line 1: static_assert failed <hidden>",
        ),
        ("-bogus -DK=v1x", "the compiler said: Invalid build option: -bogus", None),
        (
            "secret",
            "the driver refuses one of the options secret",
            "the driver refuses one of the options <hidden>",
        ),
    ],
)
def test_a_value_is_hidden_in_a_compilers_words_and_ours_stay_whole(value, text, shown):
    code = 'u32x point = a##b + sha1_update(w0);\n#error ask  Zoe for the key\n# warning "too old"\n#error\n'
    assert without_secrets(text, [value], code) == (shown or text)


def test_options_that_hold_other_options_are_hidden_whole():
    assert without_secrets("-DN=1 -I/secret", ["-DN=1", "-DN=1 -I/secret"]) == "-DN=<hidden> -I<hidden>"


def test_the_report_of_a_jetson_behind_sudo(rig):
    rig.register("nvidia", rig.faulty_library("libgpu.so", *NVIDIA, f"max_allocation={1 << 20}"))
    rig.write("root/etc/resolv.conf", "search corp.example\n")
    env = {
        "USER": "nvidia",
        "SUDO_USER": "zoe",
        "LD_LIBRARY_PATH": "/data/zoe:/afs/corp.example/lib",
        "POCL_EXTRA_BUILD_FLAGS": "-DAPI_TOKEN=s3cret",
    }
    text = rig.run("doctor", "--report", env=env).out
    assert (
        "nvidia.icd" in text and "/data/<user>:/afs/<domain>/lib" in text and "-DAPI_TOKEN=<hidden>" in text
    )
