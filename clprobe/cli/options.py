"""The options that every command with a device shares, and the types of option values."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click
from click.core import ParameterSource

from clprobe.common.text import parse_size
from clprobe.devices.selection import Selector
from clprobe.host import vendors

FILE = click.Path(path_type=Path, readable=False)  # unchecked here: the code that opens it says why it cannot
FOLDER = click.Path(path_type=Path, file_okay=False, readable=False)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
all_devices_option = click.option(
    "--all-devices", is_flag=True, help="Every matching device, not only the best."
)
probe_dir_option = click.option(
    "--probe-dir",
    "probe_dirs",
    type=FOLDER,
    multiple=True,
    metavar="DIR",
    help="Add the probes in this folder. Repeatable.",
)


def size(text: str) -> int:
    if (value := parse_size(str(text))) < 1:
        raise ValueError("it must be at least 1")
    return value


def positive(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value <= 1e6:
        raise ValueError(f"{text!r} is not a number above 0 and at most 1000000")
    return value


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")  # an unset shell variable must not select everything
    return text.strip()


class _Choice(click.Choice[str]):
    def __init__(self, *choices: str) -> None:
        super().__init__(choices, case_sensitive=False)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(str(value).strip(), param, ctx)


class Common(NamedTuple):
    selector: Selector
    timeout: float
    as_json: bool
    verbose: bool


def _from_environment(*names: str, **settings: Any) -> Callable[[Any], Any]:
    return click.option(*names, envvar=f"CLPROBE_{names[-1][2:].upper()}", show_envvar=True, **settings)


_SHARED = (
    _from_environment("-p", "--platform", type=_filled, metavar="X", help="Index, or part of the name."),
    _from_environment("-t", "--type", type=_Choice("gpu", "cpu", "accelerator"), help="Kind of device."),
    click.option(
        "--vendor", type=_filled, metavar="V", help="nvidia, amd, intel, apple, or part of the vendor string."
    ),
    _from_environment(
        "-d",
        "--device",
        type=_filled,
        metavar="X",
        help="P:D, index among the matches, UUID, PCI address, or part of the name.",
    ),
    click.option("--prefer-vendor", type=_filled, metavar="V", help="This vendor's device if there is one."),
    click.option(
        "--gpu_type",
        "--gpu-type",
        "gpu_type",
        type=_Choice(*(each.boinc for each in vendors.VENDORS), "amd"),
        metavar="T",
        help="BOINC's ATI, NVIDIA, intel_gpu or apple_gpu.",
    ),
    click.option(
        "--boinc-init-data", type=FILE, metavar="FILE", help="The device that this init_data.xml assigns."
    ),
    _from_environment(
        "--timeout",
        type=positive,
        default=30,
        metavar="S",
        help="Seconds for each step in a driver (default 30).",
    ),
    json_option,
    click.option("-v", "--verbose", is_flag=True, help="Show each step, and what drivers print, on stderr."),
)


def device_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the shared options, and passes them to the command as its first argument."""

    @functools.wraps(command)
    def wrapper(timeout: float, as_json: bool, verbose: bool, **given: Any) -> None:
        names = ("platform", "type", "vendor", "device", "prefer_vendor", "gpu_type", "boinc_init_data")
        selector = _selector({name: given.pop(name) for name in names})
        command(Common(selector, timeout, as_json, verbose), **given)

    return functools.reduce(lambda function, option: option(function), reversed(_SHARED), wrapper)


def _selector(given: dict[str, Any]) -> Selector:
    context = click.get_current_context()
    defaults = {name for name in given if context.get_parameter_source(name) is ParameterSource.ENVIRONMENT}
    gpu_type, init_data = given.pop("gpu_type"), given.pop("boinc_init_data")
    if init_data:
        from clprobe.devices.boinc import read_assignment

        # As in BOINC, an assigned GPU wins over the --gpu_type and --device that the client also passes.
        assignment = read_assignment(init_data)
        if assignment.gpu_type or not gpu_type:
            overruled = defaults | ({"device"} if assignment.gpu_type else set())
            return Selector(**{name: given[name] for name in given.keys() - overruled}, assignment=assignment)
    if gpu_type:
        other_type = given["type"] not in (None, "gpu") and "type" not in defaults
        if other_type or (given["vendor"] and vendors.named(given["vendor"]) != vendors.named(gpu_type)):
            raise click.UsageError("--gpu_type contradicts --type or --vendor.", context)
        given.update(type="gpu", vendor=gpu_type)
    return Selector(**given)
