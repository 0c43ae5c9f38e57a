/* clprobe
description = "__builtin_add_overflow"
input = [0x7FFFFFFF, 1, 2]
expect = [1, 0, 3]
*/
kernel void probe(global const int *in, global int *out)
{
    int sum;
    out[0] = __builtin_add_overflow(in[0], in[1], &sum);
    out[1] = __builtin_add_overflow(in[1], in[2], &sum);
    out[2] = sum;
}
