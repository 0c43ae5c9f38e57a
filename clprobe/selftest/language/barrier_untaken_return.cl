/* clprobe
description = "A return that no work-item takes, between two barriers"
work_items = 8
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [75, -19, 110, 59, 13, 7, 88, 41]
*/
kernel void probe(global const int *in, global int *out)
{
    local int s[8];
    int id = get_local_id(0);
    s[id] = in[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id > in[3])
        return;
    int t = s[(id + 1) % 8];
    barrier(CLK_LOCAL_MEM_FENCE);
    s[id] = t;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = t * 10 + s[(id + 3) % 8];
}
