/* clprobe
description = "__builtin_expect"
input = [1, 0]
expect = [10, 20]
*/
kernel void probe(global const int *in, global int *out)
{
    out[0] = __builtin_expect(in[0], 1) ? 10 : 20;
    out[1] = __builtin_expect(in[1], 1) ? 10 : 20;
}
