/* clprobe
description = "fma rounds once"
input = [0x3F800800, 0xBF801000]
expect = [0x33800000]
*/
kernel void probe(global const float *in, global float *out)
{
    // (1 + 2^-12)^2 - (1 + 2^-11) is 2^-24. Rounding the product first gives 0.
    out[0] = fma(in[0], in[0], in[1]);
}
