"""Images that the device cannot have, and regions that lie outside an image."""

import re

from clprobe.devices import symbols
from clprobe.program.calls import FailedCall, UsedDevice
from clprobe.program.rules.reasons import Failure, Reason, shape

_IMAGES = (
    ("image", "origin", "an image"),
    ("src_image", "src_origin", "its source"),
    ("dst_image", "dst_origin", "its target"),
)


def _description(call: FailedCall) -> tuple[str, tuple[int, ...]]:
    """Its type, then its width, height, depth, layers and row pitch."""
    if given := call.arguments.get("image_desc"):
        return symbols.IMAGE_TYPES.get(given[0], "").removeprefix("CL_MEM_OBJECT_IMAGE"), given[1:6]
    sizes = (call.number(f"image_{name}") for name in ("width", "height", "depth", "array_size", "row_pitch"))
    return call.call[-2:], tuple(sizes)


def _sizes_and_limits(call: FailedCall, device: UsedDevice) -> tuple[tuple[int, ...], tuple[int, ...]]:
    kind, (width, height, depth, layers, _) = _description(call)
    flat, features = device.limits.max_image_size, device.features
    return {
        "1D": ((width,), flat[:1]),
        "1D_BUFFER": ((width,), (features.max_image_buffer_size,)),
        "1D_ARRAY": ((width, layers), (*flat[:1], features.max_image_layers)),
        "2D": ((width, height), flat),
        "2D_ARRAY": ((width, height, layers), (*flat, features.max_image_layers)),
        "3D": ((width, height, depth), features.max_volume_size),
    }.get(kind, ((), ()))


def not_made(failure: Failure) -> Reason | None:
    call, device, _ = failure
    if "image_format" not in call.arguments or not re.search("IMAGE|INVALID_OPERATION", call.error):
        return None
    sizes, limits = _sizes_and_limits(call, device)
    row_pitch, asked = _description(call)[1][-1], f"it asked for an image of {shape(sizes)} pixels"
    if "FORMAT" not in call.error and any(
        0 < limit < size for size, limit in zip(sizes, limits, strict=False)
    ):
        return Reason(f"{asked}; this device allows {shape(limits)}", "Give the program smaller images.")
    if call.error == "CL_IMAGE_FORMAT_NOT_SUPPORTED" or ("FORMAT" in call.error and not row_pitch):
        order, data_type = call.arguments["image_format"]
        name = symbols.CHANNEL_ORDERS.get(order, hex(order))
        name += f" {symbols.CHANNEL_TYPES.get(data_type, hex(data_type))}"
        fix = "Give the program data in another pixel format. `clprobe info` lists those of the device."
        return Reason(f"it asked for an image of {name}, which this device does not have", fix)
    if row_pitch and "IMAGE" in call.error:
        fix = "Tell the program's authors: a row pitch must fit the width and the device's alignment."
        return Reason(
            f"{asked} with a row pitch of {row_pitch:,} bytes, which the driver refuses",
            fix,
        )
    return None


def bad_region(failure: Failure) -> Reason | None:
    call = failure.call
    for name, origin_name, words in _IMAGES if call.error == "CL_INVALID_VALUE" else ():
        image = call.objects.get(name)
        origin, region = call.arguments.get(origin_name), call.arguments.get("region")
        if not (image and origin and region and image.shape and all(image.shape)):
            continue
        if not all(region):
            return Reason(f"{call.call} was given the region {region}, in which no size may be 0")
        if any(
            start + length > size for start, length, size in zip(origin, region, image.shape, strict=True)
        ):
            given = f"{call.call} was given {shape(region)} pixels from {origin}"
            return Reason(f"{given} of {words}, which has {shape(image.shape)}")
    return None
