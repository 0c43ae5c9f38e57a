/* clprobe
description = "Half-precision arithmetic"
extensions = ["cl_khr_fp16"]
input = [1.5, 2.25]
expect = [4.875]
*/
// Unguarded: NVIDIA has this without defining the macro.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void probe(global const float *in, global float *out)
{
    half a = (half)in[0], b = (half)in[1];
    out[0] = (float)(a * b + a);
}
