/* clprobe
description = "C11 atomics with an order and a scope"
needs = ["-cl-std=CL3.0", "-cl-std=CL2.0"]
work_items = 4
input = [1, 2, 3, 4]
expect = [10]
*/
kernel void probe(global const int *in, global int *out)
{
    int id = (int)get_local_id(0);
    if (id == 0)
        out[0] = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (size_t i = get_local_id(0); i < 4; i += get_local_size(0))
        atomic_fetch_add_explicit((volatile global atomic_int *)out, in[i],
                                  memory_order_relaxed, memory_scope_work_group);
}
