/* clprobe
description = "A scan in local memory, with barriers in a loop and in a function"
work_items = 64
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [
    2224, 2106, 1963, 1853, 1730, 1628, 1501, 1407, 1300, 1214, 1103, 1025, 934, 864, 769, 707, 632,
    578, 499, 453, 394, 356, 293, 263, 220, 198, 151, 137, 110, 104, 73, 75,
]
*/
void exchange(local int *cells, int id, int distance)
{
    int before = id >= distance ? cells[id - distance] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    cells[id] += before;
    barrier(CLK_LOCAL_MEM_FENCE);
}

kernel void probe(global const int *in, global int *out)
{
    local int cells[64];
    int id = get_local_id(0), own = in[id % 8] + id;
    cells[id] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int distance = in[5]; distance < 64; distance *= 2)
        exchange(cells, id, distance);
    if (id % 2)
        out[id / 2] = cells[63 - id] + own;
}
