/* clprobe
description = "32-bit atomics in global memory"
extensions = ["cl_khr_global_int32_base_atomics"]
work_items = 4
input = [1, 2, 3, 4]
expect = [10, 4]
*/
kernel void probe(global const int *in, global int *out)
{
    int id = (int)get_local_id(0);
    if (id == 0)
        out[0] = out[1] = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (size_t i = get_local_id(0); i < 4; i += get_local_size(0)) {
        atomic_add(&out[0], in[i]);
        atomic_max(&out[1], in[i]);
    }
}
