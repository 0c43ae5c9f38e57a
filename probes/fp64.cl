/* clprobe
description = "Double-precision arithmetic"
extensions = ["cl_khr_fp64", "__opencl_c_fp64"]
input = [100663302, 2]
expect = [50331651]
*/
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

kernel void probe(global const int *in, global int *out)
{
    // The quotient needs more than a float's 24 bits.
    out[0] = (int)((double)in[0] / (double)in[1]);
}
