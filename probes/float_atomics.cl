/* clprobe
description = "Atomic addition of floats"
extensions = ["cl_ext_float_atomics"]
needs = ["-cl-std=CL3.0", "-cl-std=CL2.0"]
work_items = 4
input = [0.5, 1.0, 2.0, 4.0]
expect = [7.5]
*/
kernel void probe(global const float *in, global float *out)
{
    int id = (int)get_local_id(0);
    if (id == 0)
        out[0] = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (size_t i = get_local_id(0); i < 4; i += get_local_size(0))
        atomic_fetch_add_explicit((volatile global atomic_float *)out, in[i],
                                  memory_order_relaxed, memory_scope_work_group);
}
