/* clprobe
description = "64-bit atom_add and its kin"
extensions = ["cl_khr_int64_base_atomics"]
work_items = 4
input = [1, 2, 3, 5]
expect = [0, 0, 5, 0x80000000]
*/
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

kernel void probe(global const int *in, global int *out)
{
    volatile global long *cell = (volatile global long *)out;
    int id = (int)get_local_id(0);
    if (id == 0)
        *cell = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (size_t i = get_local_id(0); i < 4; i += get_local_size(0))
        atom_add(cell, (long)in[i] << 31);
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (id == 0) {
        long result = *cell;
        out[2] = (int)(result >> 32);
        out[3] = (int)result;
        *cell = 0;
    }
}
