/* clprobe
description = "#pragma unroll"
input = [5, 1, 2, 3, 4, 5]
expect = [15]
twin = { replace = "unroll 4", with = "unroll -1" }
*/
kernel void probe(global const int *in, global int *out)
{
    int sum = 0;
#pragma unroll 4
    for (int i = 1; i <= in[0]; i++)
        sum += in[i];
    out[0] = sum;
}
