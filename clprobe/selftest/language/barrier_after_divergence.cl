/* clprobe
description = "A loop of another length in each work-item, and then a barrier"
work_items = 8
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [31, 15, 17, 5, -5, -17, -15, -31]
*/
kernel void probe(global const int *in, global int *out)
{
    local int s[8];
    int id = get_local_id(0);
    s[id] = in[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    int own = 0;
    for (int i = 0; i <= id; i++)
        own += s[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    s[id] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = s[7 - id] - own;
}
