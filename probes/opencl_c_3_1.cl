/* clprobe
description = "OpenCL C 3.1"
needs = ["-cl-std=CL3.1"]
input = [40]
expect = [3]
*/
#if !defined(__OPENCL_C_VERSION__) || __OPENCL_C_VERSION__ < 310
#error the language version is below 3.1
#endif

kernel void probe(global const int *in, global int *out)
{
    out[0] = ctz(in[0]) + (int)get_global_linear_id();
}
