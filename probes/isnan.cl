/* clprobe
description = "isnan tells a NaN from a number"
input = [nan, 1.0, inf]
expect = [1, 0, 0]
*/
kernel void probe(global const float *in, global int *out)
{
    for (int i = 0; i < 3; i++)
        out[i] = isnan(in[i]) != 0;
}
