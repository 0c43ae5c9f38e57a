"""What one failed call or build means. Each reason has a row beside it in which it must not be given."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from program.programs import CARD, KERNEL, card, failed

from clprobe.program import signatures
from clprobe.program.calls import Calls, FailedCall, Held, KernelState, KnownObject, RecordedBuild
from clprobe.program.recorder import api
from clprobe.program.rules import failed_builds, failed_calls
from clprobe.worker.status import NAMES

SOURCE = "kernel void k(global int *out, /* ) */ const float3 scale) {}"
BUILT = RecordedBuild(device=0, options="", source=SOURCE)
UNFINISHED = replace(KERNEL, name="first", unfinished=True)
QUEUE = {"objects": {"command_queue": KnownObject("queue")}}
BUFFERS = {"objects": {name: KnownObject("buffer", 1024) for name in ("buffer", "src_buffer", "dst_buffer")}}
IMAGE = {"objects": {"image": KnownObject("image", 256, (8, 8, 1))}}
TWO = {"kernel_state": KernelState(argument_count=2, unset_arguments=1, first_unset=1)}
RGBA = (0x10B5, 0x10DE)
FLAT, VOLUME, LAYERS = 0x10F1, 0x10F2, 0x10F3


def explained(call, device=CARD, kernels=(), builds=(BUILT,)):
    problem = failed_calls.of_call(call, Calls(devices=(device,), kernels=kernels, builds=builds), ())
    return f"{problem.message} | {problem.fix.prose}" if problem.evidence else None


def launch(error, group, items=4096, **state):
    more = {**QUEUE, "kernel_state": KernelState(**{"max_work_group_size": 1024, **state})}
    return failed(
        "clEnqueueNDRangeKernel", error, more, local_work_size=group, global_work_size=(items,) * len(group)
    )


def image(error, kind, *sizes):
    return failed("clCreateImage", error, image_format=RGBA, image_desc=(kind, *sizes, *[0] * 6)[:7])


def holding(call, error, buffers, held, released=0, **numbers):
    return failed(call, error, {"held": Held(buffers, held, released)}, **numbers)


def rectangle(**numbers):
    return failed("clEnqueueReadBufferRect", "INVALID_VALUE", BUFFERS, buffer_origin=(0, 1, 0), **numbers)


# fmt: off
@pytest.mark.parametrize(("call", "words"), [
    (launch("INVALID_WORK_GROUP_SIZE", (32, 32, 2)),
     "2,048 work-items a group; its limit on this device is 1,024"),
    (launch("INVALID_WORK_GROUP_SIZE", (1024,)), None),
    (launch("INVALID_WORK_ITEM_SIZE", (1, 1, 128)), "allows 64 in dimension 2"),
    (launch("INVALID_WORK_GROUP_SIZE", (64,), required_size=(32, 1, 1)), "requires 32 x 1 x 1"),
    (launch("INVALID_WORK_GROUP_SIZE", (32,), required_size=(32, 1, 1)), None),
    (launch("OUT_OF_RESOURCES", (), required_size=(32, 1, 1)), None),
    (launch("OUT_OF_RESOURCES", (512,), max_work_group_size=256), "its limit on this device is 256"),
    (launch("OUT_OF_RESOURCES", (64,), local_memory=65536), "needs 64 KiB of local memory"),
    (launch("INVALID_EVENT_WAIT_LIST", (64,), local_memory=65536), None),
    (launch("INVALID_WORK_GROUP_SIZE", (7,)),
     "needs non-uniform work-groups, which this device lacks | Choose"),
    (failed("clEnqueueNDRangeKernel", "INVALID_KERNEL_ARGS", TWO),
     "argument 1, `scale`, of kernel `k` was never set"),
    (failed("clEnqueueNDRangeKernel", "INVALID_KERNEL_ARGS"), None),
    (failed("clSetKernelArg", "INVALID_ARG_SIZE", TWO, arg_index=1, arg_size=12),
     "given 12 bytes, but takes 16"),
    (failed("clSetKernelArg", "INVALID_ARG_SIZE", TWO, arg_index=0, arg_size=4),
     "4 bytes, which is not its size"),
    (failed("clSetKernelArg", "INVALID_ARG_INDEX", TWO, arg_index=2), "which has 2 arguments"),
    (failed("clSetKernelArg", "INVALID_MEM_OBJECT", TWO, arg_index=0), "not a buffer or image"),
    (failed("clSetKernelArg", "OUT_OF_HOST_MEMORY", TWO), "host's memory ran out: it held 0 buffers"),
    (failed("clSetKernelArg", "OUT_OF_RESOURCES", TWO), None),
    (failed("clCreateKernel", "INVALID_KERNEL_NAME"), "a condition leaves it out"),
    (failed("clCreateKernel", "INVALID_KERNEL_NAME", {"kernel": "other"}), "a bug in the program"),
    (failed("clEnqueueFillBuffer", "INVALID_VALUE", BUFFERS, offset=4, size=1024, pattern_size=4),
     "1,024 bytes from offset 4 of a buffer, which has 1,024"),
    (failed("clEnqueueFillBuffer", "INVALID_VALUE", BUFFERS, offset=0, size=1024, pattern_size=4), None),
    (failed("clEnqueueFillBuffer", "INVALID_VALUE", BUFFERS, offset=2, size=8, pattern_size=4),
     "multiples of"),
    (failed("clEnqueueReadBuffer", "INVALID_VALUE", offset=0, size=4096), None),
    (failed("clEnqueueCopyBuffer", "INVALID_VALUE", BUFFERS, src_offset=0, dst_offset=1000, size=25),
     "of its target"),
    (failed("clCreateSubBuffer", "INVALID_VALUE", BUFFERS, buffer_create_info=(512, 513)), "from offset 512"),
    (failed("clCreateSubBuffer", "MISALIGNED_SUB_BUFFER_OFFSET", BUFFERS, buffer_create_info=(4, 4)),
     "multiple of 128"),
    (rectangle(region=(16, 8, 1), buffer_row_pitch=128), "912 bytes from offset 128"),
    (rectangle(region=(128, 7, 1)), None),
    (failed("clEnqueueReadImage", "INVALID_VALUE", IMAGE, origin=(1, 0, 0), region=(8, 8, 1)),
     "which has 8 x 8 x 1"),
    (failed("clEnqueueReadImage", "INVALID_VALUE", IMAGE, origin=(0, 0, 0), region=(8, 8, 1)), None),
    (image("IMAGE_FORMAT_NOT_SUPPORTED", FLAT, 4, 4), "an image of CL_RGBA CL_FLOAT"),
    (image("INVALID_IMAGE_FORMAT_DESCRIPTOR", FLAT, 4, 4, 0, 0, 65), "a row pitch of 65 bytes"),
    (image("INVALID_IMAGE_SIZE", VOLUME, 4096, 4, 4), "this device allows 2,048 x 2,048 x 2,048"),
    (image("INVALID_IMAGE_SIZE", FLAT, 4096, 4), None),
    (image("INVALID_IMAGE_SIZE", LAYERS, 4, 4, 0, 300),
     "4 x 4 x 300 pixels; this device allows 16,384 x 16,384 x 256"),
    (failed("clCreateBuffer", "INVALID_BUFFER_SIZE", size=1 << 29), "512 MiB; this device allows 256 MiB"),
    (failed("clCreateBuffer", "INVALID_HOST_PTR", size=64), None),
    (holding("clEnqueueFillBuffer", "MEM_OBJECT_ALLOCATION_FAILURE", 64, 1 << 30),
     "ran out: it held 64 buffers, 1 GiB in all, and had released none | Its memory only ever grew"),
    (holding("clCreateBuffer", "OUT_OF_RESOURCES", 64, 1 << 30, 3, size=8),
     "released 3 others | Give the program less"),
    (holding("clCreateBuffer", "MEM_OBJECT_ALLOCATION_FAILURE", 1, 64, size=8), "Other programs may hold it"),
    (holding("clCreateBuffer", "OUT_OF_RESOURCES", 1, 64, size=8), None),
    (failed("clCreateContextFromType", "OUT_OF_RESOURCES", device_type=4), None),
    (failed("clCreatePipe", "INVALID_OPERATION"), "it needs pipes"),
    (failed("clEnqueueSVMMemcpy", "INVALID_VALUE"), None),
])
def test_a_call_is_explained_only_by_numbers_that_explain_it(call, words):
    assert words in explained(call) if words else explained(call) is None


@pytest.mark.parametrize(("call", "lack", "words"), [
    (failed("clEnqueueSVMMemcpy", "INVALID_OPERATION"), {"has_svm": False}, "needs shared virtual memory"),
    (image("INVALID_OPERATION", FLAT, 4, 4), {"has_images": False}, "needs images"),
    (failed("clCloneKernel", "INVALID_OPERATION"), {"version": (1, 2)},
     "needs OpenCL 2.1; this device has 1.2"),
    (launch("INVALID_WORK_GROUP_SIZE", (7,)), {"has_non_uniform_groups": True}, "add -cl-std=CL3.0"),
])
def test_what_depends_on_the_device(call, lack, words):
    assert words in explained(call, card(**lack)) and words not in (explained(call) or "")


@pytest.mark.parametrize(("call", "earlier", "words"), [
    (failed("clFinish", "INVALID_COMMAND_QUEUE", QUEUE), UNFINISHED,
     "ran kernel `first`, most likely through an access"),
    (failed("clFinish", "INVALID_COMMAND_QUEUE", QUEUE), KERNEL, None),
    (failed("clFinish", "INVALID_COMMAND_QUEUE"), UNFINISHED, None),
    (failed("clWaitForEvents", "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"), UNFINISHED, "out of bounds"),
    (failed("clWaitForEvents", "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST", {"has_cancelled": True}),
     UNFINISHED,
     "cancelled itself"),
    (launch("OUT_OF_RESOURCES", (512,), max_work_group_size=256), UNFINISHED,
     "its limit on this device is 256"),
    (launch("OUT_OF_RESOURCES", (512,), max_work_group_size=256), replace(KERNEL, unfinished=True,
     largest_group=512),
     "out of bounds"),
])
def test_behind_another_kernel(call, earlier, words):
    found = explained(call, kernels=(earlier,))
    assert words in found if words else found is None


@pytest.mark.parametrize(("error", "options", "device", "words"), [
    ("use of type 'double' requires cl_khr_fp64 support", "", card(has_fp64=False), "needs fp64"),
    ("cannot convert 'double2' to 'int'", "", CARD, None),
    ("use of undeclared identifier 'read_imagef'", "", card(has_images=False), "needs images"),
    ("use of undeclared identifier 'image_width'", "", card(has_images=False), None),
    ("declaring variable of type '__private half' is not allowed", "", CARD, "needs cl_khr_fp16"),
    ("'a.h' file not found", "", CARD, "cannot find a.h"),
    ("passing '__generic int *' changes address space", "", CARD, "OpenCL C 2.0 or later"),
    ("passing '__generic int *' changes address space", "-cl-std=CL2.0", CARD, None),
    ("invalid value", "-cl-std=CL2.0", card(version=(1, 2)), "OpenCL C 2.0; this device has OpenCL 1.2"),
])
def test_what_a_source_needs(error, options, device, words):
    log = f"input.cl:3:1: error: {error}"
    build = RecordedBuild(device=0, options=options, error="CL_BUILD_PROGRAM_FAILURE", log=log)
    problem = failed_builds.of_build(build, Calls(devices=(device,)), ())
    assert problem.evidence == (f"line 3: {error}",)
    assert words in problem.message if words else problem.message.endswith("(CL_BUILD_PROGRAM_FAILURE)")


@pytest.mark.parametrize(("source", "name"), [
    ("__kernel __attribute__((reqd_work_group_size(1, 1, 1)))\r\nvoid k(int a,\r\n global int*b)\n{}", "b"),
    ("kernel void k(int a, local int *b __attribute__((aligned(4)))) {}", "b"),
    ("// void k(int a, int old) {}\nkernel void k(int a, int b) {}", "b"),
    ("kernel void k(ARGUMENTS) {}", None),
    ("kernel void k(int a, LAST) {}", None),
    ("kernel void k(int a,\n#if X\n int c\n#else\n int b\n#endif\n) {}", None),
    ("#if X\nkernel void k(int a, int c) {}\n#else\nkernel void k(int a, int b) {}\n#endif", None),
])
def test_an_argument_is_named_only_where_that_is_certain(source, name):
    found = signatures.parameter(Calls(builds=(replace(BUILT, source=source),)), "k", 1, 2)
    assert (found and found.name) == name
# fmt: on


@given(st.sampled_from(api.CALLS), st.sampled_from(sorted(NAMES.values())), st.data())
def test_any_failure_of_any_call_gets_a_finding(call, error, data):
    number = st.sampled_from([0, 1, 7, 1024, FLAT, 2**64 - 1])
    lengths = {"sizes": 3, "format": 2, "region": 2, "description": 7}
    arguments = {
        name: data.draw(st.tuples(*[number] * lengths.get(kind, 1))) for kind, name in call.parameters
    }
    objects = {
        name: KnownObject("image", 64, (4, 4, 1)) for kind, name in call.parameters if kind == "memory"
    }
    failure = FailedCall(call=call.name, error=error, device=0, arguments=arguments, objects=objects)
    problem = failed_calls.of_call(failure, Calls(devices=(CARD,)), ())
    assert error in problem.message + str(problem.evidence) and problem.fix
