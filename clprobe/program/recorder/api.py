"""One row for each OpenCL call. The recorder's hooks and its reader both come from this table."""

from typing import Literal, NamedTuple, cast, get_args

ObjectKind = Literal[
    "device", "context", "queue", "buffer", "image", "pipe", "svm", "sampler", "program", "kernel", "event"
]
Type = Literal[
    # Handles. "memory" is a buffer, an image or a pipe.
    "platform", "device", "context", "queue", "memory", "svm", "sampler", "program", "kernel", "event",
    "size", "bits", "uint", "int",
    "blocking",  # if it is true, the call waits for its queue
    "sizes",  # points to one size for each dimension
    "format", "description",  # of an image
    "region",  # of a sub-buffer
    "events",  # to wait for. The parameter before it counts them
    "new_event", "status",  # the driver writes them
    "pointer",  # any other. A row gives only its name
]  # fmt: skip
Role = Literal["other", "query", "retain", "release", "wait", "launch", "build", "argument"]
Result = Literal["status", "pointer", "nothing"] | ObjectKind

OBJECT_KINDS: tuple[ObjectKind, ...] = get_args(ObjectKind)


class Parameter(NamedTuple):
    type: Type
    name: str  # as in Khronos's headers


class Call(NamedTuple):
    slot: int  # in a driver's dispatch table
    name: str
    since: str  # an older driver's table may end before that slot
    signature: str
    role: Role = "other"
    returns: Result = "status"

    @property
    def parameters(self) -> list[Parameter]:
        declared = (text.rpartition(" ") for text in self.signature.split(", ") if text)
        return [Parameter(cast(Type, kind or "pointer"), name) for kind, _, name in declared]


_QUEUE = "queue command_queue"
_EVENTS = "uint num_events_in_wait_list, events event_wait_list, new_event event"
_ANSWER = "uint param_name, size param_value_size, param_value, param_value_size_ret"
_CALLBACK = "pfn_notify, user_data"
_STATUS = "status errcode_ret"

# fmt: off
CALLS = (
    Call(0, "clGetPlatformIDs", "1.0", "uint num_entries, platforms, num_platforms"),
    Call(1, "clGetPlatformInfo", "1.0", f"platform platform, {_ANSWER}", "query"),
    Call(2, "clGetDeviceIDs", "1.0",
         "platform platform, bits device_type, uint num_entries, devices, num_devices"),
    Call(3, "clGetDeviceInfo", "1.0", f"device device, {_ANSWER}", "query"),
    Call(4, "clCreateContext", "1.0",
         f"properties, uint num_devices, devices, {_CALLBACK}, {_STATUS}", returns="context"),
    Call(5, "clCreateContextFromType", "1.0",
         f"properties, bits device_type, {_CALLBACK}, {_STATUS}", returns="context"),
    Call(6, "clRetainContext", "1.0", "context context", "retain"),
    Call(7, "clReleaseContext", "1.0", "context context", "release"),
    Call(8, "clGetContextInfo", "1.0", f"context context, {_ANSWER}", "query"),
    Call(9, "clCreateCommandQueue", "1.0",
         f"context context, device device, bits properties, {_STATUS}", returns="queue"),
    Call(10, "clRetainCommandQueue", "1.0", _QUEUE, "retain"),
    Call(11, "clReleaseCommandQueue", "1.0", _QUEUE, "release"),
    Call(12, "clGetCommandQueueInfo", "1.0", f"{_QUEUE}, {_ANSWER}", "query"),
    Call(13, "clSetCommandQueueProperty", "1.0", f"{_QUEUE}, bits properties, uint enable, old_properties"),
    Call(14, "clCreateBuffer", "1.0",
         f"context context, bits flags, size size, host_ptr, {_STATUS}", returns="buffer"),
    Call(15, "clCreateImage2D", "1.0",
         "context context, bits flags, format image_format, size image_width, size image_height, "
         f"size image_row_pitch, host_ptr, {_STATUS}", returns="image"),
    Call(16, "clCreateImage3D", "1.0",
         "context context, bits flags, format image_format, size image_width, size image_height, "
         f"size image_depth, size image_row_pitch, size image_slice_pitch, host_ptr, {_STATUS}",
         returns="image"),
    Call(17, "clRetainMemObject", "1.0", "memory memobj", "retain"),
    Call(18, "clReleaseMemObject", "1.0", "memory memobj", "release"),
    Call(19, "clGetSupportedImageFormats", "1.0",
         "context context, bits flags, uint image_type, uint num_entries, image_formats, "
         "num_image_formats", "query"),
    Call(20, "clGetMemObjectInfo", "1.0", f"memory memobj, {_ANSWER}", "query"),
    Call(21, "clGetImageInfo", "1.0", f"memory image, {_ANSWER}", "query"),
    Call(22, "clCreateSampler", "1.0",
         f"context context, uint normalized_coords, uint addressing_mode, uint filter_mode, {_STATUS}",
         returns="sampler"),
    Call(23, "clRetainSampler", "1.0", "sampler sampler", "retain"),
    Call(24, "clReleaseSampler", "1.0", "sampler sampler", "release"),
    Call(25, "clGetSamplerInfo", "1.0", f"sampler sampler, {_ANSWER}", "query"),
    Call(26, "clCreateProgramWithSource", "1.0",
         f"context context, uint count, strings, lengths, {_STATUS}", returns="program"),
    Call(27, "clCreateProgramWithBinary", "1.0",
         f"context context, uint num_devices, device_list, lengths, binaries, binary_status, {_STATUS}",
         returns="program"),
    Call(28, "clRetainProgram", "1.0", "program program", "retain"),
    Call(29, "clReleaseProgram", "1.0", "program program", "release"),
    Call(30, "clBuildProgram", "1.0",
         f"program program, uint num_devices, device_list, options, {_CALLBACK}", "build"),
    Call(31, "clUnloadCompiler", "1.0", ""),
    Call(32, "clGetProgramInfo", "1.0", f"program program, {_ANSWER}", "query"),
    Call(33, "clGetProgramBuildInfo", "1.0", f"program program, device device, {_ANSWER}", "query"),
    Call(34, "clCreateKernel", "1.0", f"program program, kernel_name, {_STATUS}", returns="kernel"),
    Call(35, "clCreateKernelsInProgram", "1.0",
         "program program, uint num_kernels, kernels, num_kernels_ret"),
    Call(36, "clRetainKernel", "1.0", "kernel kernel", "retain"),
    Call(37, "clReleaseKernel", "1.0", "kernel kernel", "release"),
    Call(38, "clSetKernelArg", "1.0", "kernel kernel, uint arg_index, size arg_size, arg_value", "argument"),
    Call(39, "clGetKernelInfo", "1.0", f"kernel kernel, {_ANSWER}", "query"),
    Call(40, "clGetKernelWorkGroupInfo", "1.0", f"kernel kernel, device device, {_ANSWER}", "query"),
    Call(41, "clWaitForEvents", "1.0", "uint num_events, events event_list", "wait"),
    Call(42, "clGetEventInfo", "1.0", f"event event, {_ANSWER}", "query"),
    Call(43, "clRetainEvent", "1.0", "event event", "retain"),
    Call(44, "clReleaseEvent", "1.0", "event event", "release"),
    Call(45, "clGetEventProfilingInfo", "1.0", f"event event, {_ANSWER}", "query"),
    Call(46, "clFlush", "1.0", _QUEUE),
    Call(47, "clFinish", "1.0", _QUEUE, "wait"),
    Call(48, "clEnqueueReadBuffer", "1.0",
         f"{_QUEUE}, memory buffer, blocking blocking_read, size offset, size size, ptr, {_EVENTS}"),
    Call(49, "clEnqueueWriteBuffer", "1.0",
         f"{_QUEUE}, memory buffer, blocking blocking_write, size offset, size size, ptr, {_EVENTS}"),
    Call(50, "clEnqueueCopyBuffer", "1.0",
         f"{_QUEUE}, memory src_buffer, memory dst_buffer, size src_offset, size dst_offset, size size, "
         f"{_EVENTS}"),
    Call(51, "clEnqueueReadImage", "1.0",
         f"{_QUEUE}, memory image, blocking blocking_read, sizes origin, sizes region, size row_pitch, "
         f"size slice_pitch, ptr, {_EVENTS}"),
    Call(52, "clEnqueueWriteImage", "1.0",
         f"{_QUEUE}, memory image, blocking blocking_write, sizes origin, sizes region, "
         f"size input_row_pitch, size input_slice_pitch, ptr, {_EVENTS}"),
    Call(53, "clEnqueueCopyImage", "1.0",
         f"{_QUEUE}, memory src_image, memory dst_image, sizes src_origin, sizes dst_origin, "
         f"sizes region, {_EVENTS}"),
    Call(54, "clEnqueueCopyImageToBuffer", "1.0",
         f"{_QUEUE}, memory src_image, memory dst_buffer, sizes src_origin, sizes region, "
         f"size dst_offset, {_EVENTS}"),
    Call(55, "clEnqueueCopyBufferToImage", "1.0",
         f"{_QUEUE}, memory src_buffer, memory dst_image, size src_offset, sizes dst_origin, "
         f"sizes region, {_EVENTS}"),
    Call(56, "clEnqueueMapBuffer", "1.0",
         f"{_QUEUE}, memory buffer, blocking blocking_map, bits map_flags, size offset, size size, "
         f"{_EVENTS}, {_STATUS}", returns="pointer"),
    Call(57, "clEnqueueMapImage", "1.0",
         f"{_QUEUE}, memory image, blocking blocking_map, bits map_flags, sizes origin, sizes region, "
         f"image_row_pitch, image_slice_pitch, {_EVENTS}, {_STATUS}", returns="pointer"),
    Call(58, "clEnqueueUnmapMemObject", "1.0", f"{_QUEUE}, memory memobj, mapped_ptr, {_EVENTS}"),
    Call(59, "clEnqueueNDRangeKernel", "1.0",
         f"{_QUEUE}, kernel kernel, uint work_dim, sizes global_work_offset, sizes global_work_size, "
         f"sizes local_work_size, {_EVENTS}", "launch"),
    Call(60, "clEnqueueTask", "1.0", f"{_QUEUE}, kernel kernel, {_EVENTS}", "launch"),
    Call(61, "clEnqueueNativeKernel", "1.0",
         f"{_QUEUE}, user_func, args, size cb_args, uint num_mem_objects, mem_list, args_mem_loc, "
         f"{_EVENTS}"),
    Call(62, "clEnqueueMarker", "1.0", f"{_QUEUE}, new_event event"),
    Call(63, "clEnqueueWaitForEvents", "1.0", f"{_QUEUE}, uint num_events, events event_list"),
    Call(64, "clEnqueueBarrier", "1.0", _QUEUE),
    Call(65, "clGetExtensionFunctionAddress", "1.0", "func_name", returns="pointer"),
    Call(81, "clSetEventCallback", "1.1", f"event event, int command_exec_callback_type, {_CALLBACK}"),
    Call(82, "clCreateSubBuffer", "1.1",
         f"memory buffer, bits flags, uint buffer_create_type, region buffer_create_info, {_STATUS}",
         returns="buffer"),
    Call(83, "clSetMemObjectDestructorCallback", "1.1", f"memory memobj, {_CALLBACK}"),
    Call(84, "clCreateUserEvent", "1.1", f"context context, {_STATUS}", returns="event"),
    Call(85, "clSetUserEventStatus", "1.1", "event event, int execution_status"),
    Call(86, "clEnqueueReadBufferRect", "1.1",
         f"{_QUEUE}, memory buffer, blocking blocking_read, sizes buffer_origin, sizes host_origin, "
         "sizes region, size buffer_row_pitch, size buffer_slice_pitch, size host_row_pitch, "
         f"size host_slice_pitch, ptr, {_EVENTS}"),
    Call(87, "clEnqueueWriteBufferRect", "1.1",
         f"{_QUEUE}, memory buffer, blocking blocking_write, sizes buffer_origin, sizes host_origin, "
         "sizes region, size buffer_row_pitch, size buffer_slice_pitch, size host_row_pitch, "
         f"size host_slice_pitch, ptr, {_EVENTS}"),
    Call(88, "clEnqueueCopyBufferRect", "1.1",
         f"{_QUEUE}, memory src_buffer, memory dst_buffer, sizes src_origin, sizes dst_origin, "
         "sizes region, size src_row_pitch, size src_slice_pitch, size dst_row_pitch, "
         f"size dst_slice_pitch, {_EVENTS}"),
    Call(93, "clCreateSubDevices", "1.2",
         "device in_device, properties, uint num_devices, out_devices, num_devices_ret"),
    Call(94, "clRetainDevice", "1.2", "device device", "retain"),
    Call(95, "clReleaseDevice", "1.2", "device device", "release"),
    Call(96, "clCreateImage", "1.2",
         "context context, bits flags, format image_format, description image_desc, host_ptr, "
         f"{_STATUS}", returns="image"),
    Call(97, "clCreateProgramWithBuiltInKernels", "1.2",
         f"context context, uint num_devices, device_list, kernel_names, {_STATUS}", returns="program"),
    Call(98, "clCompileProgram", "1.2",
         "program program, uint num_devices, device_list, options, uint num_input_headers, "
         f"input_headers, header_include_names, {_CALLBACK}", "build"),
    Call(99, "clLinkProgram", "1.2",
         "context context, uint num_devices, device_list, options, uint num_input_programs, "
         f"input_programs, {_CALLBACK}, {_STATUS}", "build", returns="program"),
    Call(100, "clUnloadPlatformCompiler", "1.2", "platform platform"),
    Call(101, "clGetKernelArgInfo", "1.2", f"kernel kernel, uint arg_indx, {_ANSWER}", "query"),
    Call(102, "clEnqueueFillBuffer", "1.2",
         f"{_QUEUE}, memory buffer, pattern, size pattern_size, size offset, size size, {_EVENTS}"),
    Call(103, "clEnqueueFillImage", "1.2",
         f"{_QUEUE}, memory image, fill_color, sizes origin, sizes region, {_EVENTS}"),
    Call(104, "clEnqueueMigrateMemObjects", "1.2",
         f"{_QUEUE}, uint num_mem_objects, mem_objects, bits flags, {_EVENTS}"),
    Call(105, "clEnqueueMarkerWithWaitList", "1.2", f"{_QUEUE}, {_EVENTS}"),
    Call(106, "clEnqueueBarrierWithWaitList", "1.2", f"{_QUEUE}, {_EVENTS}"),
    Call(107, "clGetExtensionFunctionAddressForPlatform", "1.2",
         "platform platform, func_name", returns="pointer"),
    Call(123, "clCreateCommandQueueWithProperties", "2.0",
         f"context context, device device, properties, {_STATUS}", returns="queue"),
    Call(124, "clCreatePipe", "2.0",
         "context context, bits flags, uint pipe_packet_size, uint pipe_max_packets, properties, "
         f"{_STATUS}", returns="pipe"),
    Call(125, "clGetPipeInfo", "2.0", f"memory pipe, {_ANSWER}", "query"),
    Call(126, "clSVMAlloc", "2.0", "context context, bits flags, size size, uint alignment", returns="svm"),
    Call(127, "clSVMFree", "2.0", "context context, svm svm_pointer", "release", returns="nothing"),
    Call(128, "clEnqueueSVMFree", "2.0",
         f"{_QUEUE}, uint num_svm_pointers, svm_pointers, pfn_free_func, user_data, {_EVENTS}"),
    Call(129, "clEnqueueSVMMemcpy", "2.0",
         f"{_QUEUE}, blocking blocking_copy, dst_ptr, src_ptr, size size, {_EVENTS}"),
    Call(130, "clEnqueueSVMMemFill", "2.0",
         f"{_QUEUE}, svm_ptr, pattern, size pattern_size, size size, {_EVENTS}"),
    Call(131, "clEnqueueSVMMap", "2.0",
         f"{_QUEUE}, blocking blocking_map, bits flags, svm_ptr, size size, {_EVENTS}"),
    Call(132, "clEnqueueSVMUnmap", "2.0", f"{_QUEUE}, svm_ptr, {_EVENTS}"),
    Call(133, "clCreateSamplerWithProperties", "2.0",
         f"context context, sampler_properties, {_STATUS}", returns="sampler"),
    Call(134, "clSetKernelArgSVMPointer", "2.0", "kernel kernel, uint arg_index, arg_value", "argument"),
    Call(135, "clSetKernelExecInfo", "2.0",
         "kernel kernel, uint param_name, size param_value_size, param_value"),
    Call(137, "clCloneKernel", "2.1", f"kernel source_kernel, {_STATUS}", returns="kernel"),
    Call(138, "clCreateProgramWithIL", "2.1",
         f"context context, il, size length, {_STATUS}", returns="program"),
    Call(139, "clEnqueueSVMMigrateMem", "2.1",
         f"{_QUEUE}, uint num_svm_pointers, svm_pointers, sizes, bits flags, {_EVENTS}"),
    Call(140, "clGetDeviceAndHostTimer", "2.1", "device device, device_timestamp, host_timestamp", "query"),
    Call(141, "clGetHostTimer", "2.1", "device device, host_timestamp", "query"),
    Call(142, "clGetKernelSubGroupInfo", "2.1",
         "kernel kernel, device device, uint param_name, size input_value_size, input_value, "
         "size param_value_size, param_value, param_value_size_ret", "query"),
    Call(143, "clSetDefaultDeviceCommandQueue", "2.1", f"context context, device device, {_QUEUE}"),
    Call(144, "clSetProgramReleaseCallback", "2.2", f"program program, {_CALLBACK}"),
    Call(145, "clSetProgramSpecializationConstant", "2.2",
         "program program, uint spec_id, size spec_size, spec_value"),
    Call(146, "clCreateBufferWithProperties", "3.0",
         f"context context, properties, bits flags, size size, host_ptr, {_STATUS}", returns="buffer"),
    Call(147, "clCreateImageWithProperties", "3.0",
         "context context, properties, bits flags, format image_format, description image_desc, "
         f"host_ptr, {_STATUS}", returns="image"),
    Call(148, "clSetContextDestructorCallback", "3.0", f"context context, {_CALLBACK}"),
    # These are not core calls, but they make objects that core calls use.
    Call(66, "clCreateFromGLBuffer", "1.0",
         f"context context, bits flags, uint bufobj, {_STATUS}", returns="buffer"),
    Call(67, "clCreateFromGLTexture2D", "1.0",
         f"context context, bits flags, uint target, int miplevel, uint texture, {_STATUS}", returns="image"),
    Call(68, "clCreateFromGLTexture3D", "1.0",
         f"context context, bits flags, uint target, int miplevel, uint texture, {_STATUS}", returns="image"),
    Call(69, "clCreateFromGLRenderbuffer", "1.0",
         f"context context, bits flags, uint renderbuffer, {_STATUS}", returns="image"),
    Call(72, "clEnqueueAcquireGLObjects", "1.0", f"{_QUEUE}, uint num_objects, mem_objects, {_EVENTS}"),
    Call(73, "clEnqueueReleaseGLObjects", "1.0", f"{_QUEUE}, uint num_objects, mem_objects, {_EVENTS}"),
    Call(92, "clCreateEventFromGLsyncKHR", "1.1", f"context context, sync, {_STATUS}", returns="event"),
    Call(108, "clCreateFromGLTexture", "1.2",
         f"context context, bits flags, uint target, int miplevel, uint texture, {_STATUS}", returns="image"),
    Call(119, "clCreateFromEGLImageKHR", "1.2",
         f"context context, egldisplay, eglimage, bits flags, properties, {_STATUS}", returns="image"),
    Call(120, "clEnqueueAcquireEGLObjectsKHR", "1.2", f"{_QUEUE}, uint num_objects, mem_objects, {_EVENTS}"),
    Call(121, "clEnqueueReleaseEGLObjectsKHR", "1.2", f"{_QUEUE}, uint num_objects, mem_objects, {_EVENTS}"),
    Call(122, "clCreateEventFromEGLSyncKHR", "1.2",
         f"context context, sync, display, {_STATUS}", returns="event"),
)
# fmt: on
BY_NAME = {call.name: call for call in CALLS}
MOST_PARAMETERS = max(len(call.parameters) for call in CALLS)
