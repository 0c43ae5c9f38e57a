"""The options that every command with a device shares, and the types of option values."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce, wraps
from pathlib import Path
from typing import Any, NamedTuple

import click
from click.core import ParameterSource

from clprobe.cli.command import SharedOption
from clprobe.common.files import is_null, is_stdout, is_stream, refuse_overwriting
from clprobe.common.text import Size, parse_size
from clprobe.devices.selection import Selector
from clprobe.host import vendors

FILE = click.Path(path_type=Path, readable=False)  # unchecked here: the code that opens it says why it cannot
FOLDER = click.Path(path_type=Path, file_okay=False, readable=False)


def size_with_unit(text: str) -> Size:
    if (value := parse_size(str(text))).bytes < 1:
        raise ValueError("it must be at least 1")
    return value


def size(text: str) -> int:
    return size_with_unit(text).bytes


def _number_up_to(most: int, text: str) -> float | None:
    with suppress(ValueError):
        if 0 < float(text) <= most:
            return float(text)
    return None


def positive(text: str) -> float:
    if value := _number_up_to(1_000_000, text):
        return value
    raise ValueError(f"{text!r} is not a number above 0 and at most 1000000")


def percentage(text: str) -> float:
    """With or without its sign."""
    if value := _number_up_to(100, str(text).strip().removesuffix("%")):
        return value
    raise ValueError(f"{text!r} is not a percentage above 0 and at most 100")


tolerance_option = click.option(
    "--tolerance",
    type=percentage,
    default=10,
    metavar="PERCENT",
    help="How far a measured figure may be off (default 10).",
)


def listed(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    """The callback of an option that takes several names, repeated or with commas."""
    names = tuple(name.strip() for value in values for name in value.split(","))
    if not all(names):
        raise click.BadParameter("a name is empty")
    return names


def once(context: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
    """The callback of an option of which a second value would be dropped in silence."""
    if len(set(values)) > 1:
        raise click.BadParameter("it is given more than once, but takes one value")
    return values[0] if values else None


# The kinds of option. Each takes the arguments of `click.option`.
names_option = partial(click.option, multiple=True, callback=listed, metavar="NAME")
file_option = partial(click.option, type=FILE, multiple=True, callback=once, metavar="FILE")
files_option = partial(click.option, type=FILE, multiple=True, metavar="FILE")
folder_option = partial(click.option, type=FOLDER, metavar="DIR")

all_devices_option = click.option(
    "--all-devices", is_flag=True, help="Every matching device, not only the best."
)
probe_dir_option = folder_option(
    "--probe-dir", "probe_dirs", multiple=True, help="Add the probes in this folder. Repeatable."
)
compiler_options = partial(
    click.option,
    "--options",
    multiple=True,
    callback=lambda context, option, values: " ".join(values),
    metavar="TEXT",
)


def distinct_outputs(*given: Path | None) -> list[Path]:
    outputs = [path for path in given if path]
    on_disk = [path for path in outputs if not is_stream(path) and not is_null(path)]
    files = [os.path.normcase(os.path.realpath(path)) for path in on_disk]
    if len(set(files)) < len(files):
        raise click.UsageError("Two outputs name the same file.")
    return outputs


def takes_stdout(as_json: bool, *outputs: Path | None) -> bool:
    """Whether one of the files is stdout. The text then moves to stderr."""
    count = sum(map(is_stdout, outputs))
    if count + as_json > 1:
        raise click.UsageError("Only one output can go to stdout, and --json is one.")
    return count > 0


class _Word(click.types.StringParamType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not value.strip():
            self.fail("it is empty")  # an unset shell variable must not select everything
        return str(value.strip())

    def split_envvar_value(self, rv: str) -> list[str]:
        return [rv]  # a name may hold spaces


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


_choosing = partial(click.option, cls=SharedOption, heading="Choosing a device", multiple=True, type=_Word())


_general = partial(click.option, cls=SharedOption, heading="General")
_boinc = partial(click.option, cls=SharedOption, heading="For BOINC", multiple=True)
_BOINC_TYPES = _Choice(*(vendor.boinc for vendor in vendors.VENDORS if vendor.boinc), "amd")

json_option = _general("--json", "as_json", is_flag=True, help="Print one JSON object.")
_SHARED = (
    _choosing(
        "-t",
        "--type",
        envvar="CLPROBE_TYPE",
        type=_Choice("gpu", "cpu", "accelerator"),
        metavar="KIND",
        help="gpu, cpu or accelerator.",
    ),
    _choosing(
        "-d",
        "--device",
        envvar="CLPROBE_DEVICE",
        metavar="X",
        help="Its id, such as 0:1, index, UUID, PCI address, or part of its name.",
    ),
    _choosing(
        "-p", "--platform", envvar="CLPROBE_PLATFORM", metavar="X", help="Its index, or part of its name."
    ),
    _choosing("--vendor", metavar="V", help="nvidia, amd, intel, apple, or part of the vendor's name."),
    _choosing("--prefer-vendor", metavar="V", help="This vendor's device if there is one."),
    json_option,
    _general(
        "--timeout",
        type=positive,
        default=30,
        envvar="CLPROBE_TIMEOUT",
        metavar="S",
        help="Seconds for each step in a driver (default 30).",
    ),
    _general("-v", "--verbose", is_flag=True, help="Show each step, and what drivers print, on stderr."),
    _boinc(
        "--gpu_type",
        "--gpu-type",
        "gpu_type",
        type=_BOINC_TYPES,
        metavar="T",
        help="ATI, NVIDIA, intel_gpu or apple_gpu.",
    ),
    _boinc(
        "--boinc-init-data",
        type=FILE,
        callback=once,
        metavar="FILE",
        help="The device that this init_data.xml assigns.",
    ),
)


def device_options(command: Callable[..., int]) -> Callable[..., int]:
    """Adds the shared options, and passes them to the command as its first argument."""

    @wraps(command)
    def wrapper(timeout: float, as_json: bool, verbose: bool, **given: Any) -> int:
        names = ("platform", "type", "vendor", "device", "prefer_vendor", "gpu_type", "boinc_init_data")
        for name in ("output", "depfile", "junit", "prometheus"):
            refuse_overwriting(given.get(name), filter(None, [given["boinc_init_data"]]))
        selector = _selector({name: given.pop(name) for name in names})
        return command(Common(selector, timeout, as_json, verbose), **given)

    return reduce(lambda function, option: option(function), reversed(_SHARED), wrapper)


def _selector(given: dict[str, Any]) -> Selector:
    context = click.get_current_context()
    defaults = {name for name in given if context.get_parameter_source(name) is ParameterSource.ENVIRONMENT}
    gpu_types, init_data = given["gpu_type"], given["boinc_init_data"]
    assignment = None
    if init_data:
        from clprobe.devices.boinc import read_assignment

        assignment = read_assignment(init_data)
    if assignment and (assignment.gpu_type or not gpu_types):
        # As in BOINC, an assigned GPU wins over the --gpu_type and --device that the client also passes.
        given |= dict.fromkeys(defaults | ({"device"} if assignment.gpu_type else set()), ())
    elif gpu_types:
        other_type = set(given["type"]) - {"gpu"} and "type" not in defaults
        if other_type or set(map(vendors.named, given["vendor"])) - set(map(vendors.named, gpu_types)):
            raise click.UsageError("--gpu_type contradicts --type or --vendor.", context)
        given.update(type=("gpu",), vendor=gpu_types)
        assignment = None
    return Selector(
        platforms=given["platform"],
        types=given["type"],
        vendors=given["vendor"],
        devices=given["device"],
        preferred_vendors=given["prefer_vendor"],
        assignment=assignment,
    )
