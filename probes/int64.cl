/* clprobe
description = "64-bit integers"
input = [0x12345678, 0x100]
expect = [0x12, 0x34567800]
*/
kernel void probe(global const int *in, global int *out)
{
    long product = (long)in[0] * in[1];
    out[0] = (int)(product >> 32);
    out[1] = (int)product;
}
