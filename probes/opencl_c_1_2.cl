/* clprobe
description = "OpenCL C 1.2 or later"
needs = ["-cl-std=CL1.2"]
input = [0xF0F1]
expect = [9]
*/
#if !defined(__OPENCL_C_VERSION__) || __OPENCL_C_VERSION__ < 120
#error the language version is below 1.2
#endif

kernel void probe(global const int *in, global int *out)
{
    out[0] = popcount(in[0]);
}
