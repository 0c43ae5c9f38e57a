/* clprobe
description = "Atomics in local memory, from a whole work-group at once"
work_items = 64
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [14112, 448, -62, -2, 8704, 1048575]
*/
kernel void probe(global const int *in, global int *out)
{
    local int cells[6];
    int id = get_local_id(0);
    if (id < 6)
        cells[id] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < in[1]; i++) {
        atomic_add(&cells[0], id);
        atomic_inc(&cells[1]);
    }
    atomic_min(&cells[2], in[id % 8] - id);
    atomic_max((local uint *)&cells[3], in[id % 8] - id);
    atomic_xor(&cells[4], id * id * in[0]);
    atomic_or(&cells[5], 1 << id % 20);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < 6)
        out[id] = cells[id];
}
