/* clprobe
description = "__builtin_assume"
input = [168]
expect = [42]
*/
kernel void probe(global const int *in, global int *out)
{
    int x = in[0];
    __builtin_assume(x > 0);
    out[0] = x / 4;
}
