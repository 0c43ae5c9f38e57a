/* clprobe
description = "amd_bitalign and its kin"
extensions = ["cl_amd_media_ops"]
input = [0x11223344, 0x55667788, 8]
expect = [0x44556677]
*/
#pragma OPENCL EXTENSION cl_amd_media_ops : enable

kernel void probe(global const int *in, global int *out)
{
    out[0] = (int)amd_bitalign((uint)in[0], (uint)in[1], (uint)in[2]);
}
