/* clprobe
description = "A sum in local memory, by fewer work-items in each round"
work_items = 8
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [34, 35, 36, 37, 38, 39, 40, 41]
*/
kernel void probe(global const int *in, global int *out)
{
    local int s[8];
    int id = get_local_id(0);
    s[id] = in[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int half_size = in[4] - 1; half_size > 0; half_size /= 2) {
        if (id < half_size)
            s[id] += s[id + half_size];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[id] = s[0] + id;
}
