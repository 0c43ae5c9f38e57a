/* clprobe
description = "Stores of single bytes"
extensions = ["cl_khr_byte_addressable_store"]
work_items = 4
input = [0x11, 0x22, 0x22, 0x11]
expect = [0x11222211]
*/
#ifdef cl_khr_byte_addressable_store
#pragma OPENCL EXTENSION cl_khr_byte_addressable_store : enable
#endif

kernel void probe(global const int *in, global int *out)
{
    for (size_t i = get_local_id(0); i < 4; i += get_local_size(0))
        ((global uchar *)out)[i] = (uchar)in[i];
}
