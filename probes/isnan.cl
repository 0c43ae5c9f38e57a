/* clprobe
description = "isnan tells a NaN from a number"
input = [nan, 1.0, inf, 0.0]
expect = [1, 0, 0, 1, 1]
*/
kernel void probe(global const float *in, global int *out)
{
    for (int i = 0; i < 3; i++)
        out[i] = isnan(in[i]) != 0;
    // Fast maths may assume that arithmetic never yields a NaN.
    out[3] = isnan(in[3] / in[3]) != 0;
    out[4] = isnan(in[2] * in[3]) != 0;
}
