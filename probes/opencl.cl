/* clprobe
description = "Builds and runs a kernel"
input = [6, 7]
expect = [42]
*/
kernel void probe(global const int *in, global int *out)
{
    out[0] = in[0] * in[1];
}
