/* clprobe
description = "any and all, which look only at the top bit of each lane"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [1, 0, 0, 1, 1, 0]
*/
kernel void probe(global const int *in, global int *out)
{
    int4 mixed = vload4(0, in), positive = vload4(1, in);
    out[0] = any(mixed);
    out[1] = all(mixed);
    out[2] = any(positive);
    out[3] = all(convert_char4(~positive));
    out[4] = any(convert_short8(vload8(0, in)));
    out[5] = all(mixed.xyz > 0);
}
