/* clprobe
description = "printf in a kernel"
input = [21]
expect = [21]
prints = "clprobe says 42"
*/
kernel void probe(global const int *in, global int *out)
{
    printf("clprobe says %d\n", in[0] * 2);
    out[0] = in[0];
}
