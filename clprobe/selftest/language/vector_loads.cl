/* clprobe
description = "vload and vstore of 2, 3, 4 and 8, at addresses that no vector is aligned to"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [5, 1, 0, 22, 10, -2, 11, 5, 1, 0, 9, 0]
*/
kernel void probe(global const int *in, global int *out)
{
    short spare[12] = {0};
    vstore3(vload3(1, in + in[5]), 0, out);
    vstore2(vload2(in[5], in + 1) * 2, 1, out + in[5]);
    vstore8(convert_short8(vload8(0, in)), 0, spare + in[0]);
    vstore4(convert_int4(vload4(1, spare + in[5])), 0, out + 5);
    vstore3(convert_int3(vload3(in[0], spare)), in[0], out);
}
