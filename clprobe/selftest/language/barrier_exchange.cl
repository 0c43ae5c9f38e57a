/* clprobe
description = "A value from local memory is kept across a barrier"
work_items = 8
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [-2, 11, 5, 1, 0, 9, 3, 7]
*/
kernel void probe(global const int *in, global int *out)
{
    local int s[8];
    int id = get_local_id(0);
    s[id] = in[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    int t = s[(id + 1) % 8];
    barrier(CLK_LOCAL_MEM_FENCE);
    s[id] = t;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = s[(id + 1) % 8];
}
