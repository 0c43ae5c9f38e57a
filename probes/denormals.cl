/* clprobe
description = "Denormal floats are kept, not flushed to zero"
input = [0x00800000, 0.5, 0x00000001, 2.0]
expect = [0x00400000, 0x00000002]
*/
kernel void probe(global const float *in, global float *out)
{
    out[0] = in[0] * in[1];
    out[1] = in[2] * in[3];
}
