/* clprobe
description = "Barriers in two nested loops, whose lengths are known only at run time"
work_items = 8
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [31, 37, 50, 30, 35, 41, 38, 46]
*/
kernel void probe(global const int *in, global int *out)
{
    local int s[8];
    int id = get_local_id(0);
    s[id] = in[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    int total = 0;
    for (int i = 0; i < in[0]; i++)
        for (int j = 0; j <= i; j++) {
            int t = s[(id + j + 1) % 8];
            barrier(CLK_LOCAL_MEM_FENCE);
            total += t;
            s[id] = t + i;
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    out[id] = total;
}
