/* clprobe
description = "break and continue around the barriers of a loop"
work_items = 8
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [14, 10, 9, 18, 12, 16, 7, 20]
*/
kernel void probe(global const int *in, global int *out)
{
    local int s[8];
    int id = get_local_id(0);
    s[id] = in[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int round = 0;; round++) {
        if (round == in[5])
            continue;
        int t = s[(id + 1) % 8] + round;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (round == in[4])
            break;
        s[id] = t;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[id] = s[id];
}
