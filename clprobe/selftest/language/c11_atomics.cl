/* clprobe
description = "C11 atomics in local memory, with the order and scope that every device has"
needs = ["-cl-std=CL3.0", "-cl-std=CL2.0"]
work_items = 8
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [34, 11, 24]
*/
#define RELAXED memory_order_relaxed, memory_scope_work_group

kernel void probe(global const int *in, global int *out)
{
    local atomic_int cells[3];
    int id = get_local_id(0);
    if (id < 3)
        atomic_init(&cells[id], 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_fetch_add_explicit(&cells[0], in[id], RELAXED);
    atomic_fetch_max_explicit(&cells[1], in[id], RELAXED);
    int seen = 0;
    while (!atomic_compare_exchange_strong_explicit(&cells[2], &seen, seen + in[0],
                                                    memory_order_relaxed, RELAXED))
        ;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < 3)
        out[id] = atomic_load_explicit(&cells[id], RELAXED);
}
