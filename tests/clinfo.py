"""Holds `info` to clinfo."""

import re


def comparable(text):
    """clinfo's spelling and ours, reduced to the same words."""

    def word(part):
        part = re.sub(r"(?<=:)0x\w+$", lambda match: dotted(int(match[0], 16)), part)
        part = part.replace("BY_NAMES_INTEL", "BY_NAMES_EXT")  # one number has both names
        return str(int(part, 16)) if re.fullmatch(r"0x[0-9a-f]+", part) else part

    return sorted(
        word(part)
        for part in re.split(r"[\s|;]+", text.removeprefix("PCI-E, "))
        if part not in ("", "CL_NONE")
    )


def dotted(packed):
    return f"{packed >> 22}.{packed >> 12 & 1023}.{packed & 4095}"


def assert_agreement(rig, clinfo, env=None):
    theirs = rig.execute(clinfo, "--raw", env=env).out
    ours = dict(re.findall(r"^0(?::0)? (CL_\w+) ?(.*)$", rig.run("info", "--raw", env=env).out, re.M))
    expected = re.findall(r"^(?:\[\w+/0\])? +(CL_(?:DEVICE|DRIVER|PLATFORM)_\w+) *(.*)$", theirs, re.M)
    assert len(expected) > 70
    for name, value in expected:
        if "FP_ATOMIC" in name:  # clinfo garbles these flags, and leaves the last one out
            flags = re.findall(r"(?:GLOBAL|LOCAL)_FP_ATOMIC_[A-Z_]+?_EXT", value)
            assert all(flag in ours[name] for flag in flags) and bool(flags) == bool(ours[name]), name
            continue
        if name == "CL_DEVICE_QUEUE_FAMILY_PROPERTIES_INTEL":  # where Intel gives 0, clinfo names two flags
            assert re.findall(r"[a-z]+:[0-9]+:", ours[name]) == re.findall(r"[a-z]+:[0-9]+:", value)
            continue
        if name == "CL_DEVICE_TOPOLOGY_AMD" and not value.startswith("PCI-E"):
            assert "not PCIe" in ours[name]
            continue
        if "NUMERIC_VERSION" in name and value.startswith("0x"):
            value = dotted(int(value, 16))
        if (
            name in ("CL_DEVICE_LUID_KHR", "CL_DEVICE_NODE_MASK_KHR")
            and ours["CL_DEVICE_LUID_VALID_KHR"] == "CL_FALSE"
        ):
            assert name not in ours  # undefined then, though clinfo prints it
        elif value.startswith("<"):
            assert ours.get(name, "<error").startswith("<error") or ours[name] == "", name
        elif name in ("CL_DEVICE_DOUBLE_FP_CONFIG", "CL_DEVICE_HALF_FP_CONFIG"):
            # clinfo shows this bit for single precision only, although PoCL sets it for the others.
            assert comparable(ours[name].replace("CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT", "")) == comparable(
                value
            )
        else:
            assert comparable(ours[name]) == comparable(value), name
