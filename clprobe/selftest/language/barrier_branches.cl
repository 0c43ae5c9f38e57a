/* clprobe
description = "Barriers in branches that the whole work-group takes, or none of it"
work_items = 8
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [0, 2, 10, 22, -4, 14, 6, 18]
*/
kernel void probe(global const int *in, global int *out)
{
    local int s[8];
    int id = get_local_id(0);
    s[id] = in[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    int t = s[7 - id];
    if (in[6]) {
        barrier(CLK_LOCAL_MEM_FENCE);
        s[id] = -1;
    } else if (in[5]) {
        barrier(CLK_LOCAL_MEM_FENCE);
        s[id] = 2 * t;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = s[(id + 1) % 8];
}
