/* clprobe
description = "__attribute__((opencl_unroll_hint))"
input = [5, 1, 2, 3, 4, 5]
expect = [15]
twin = { replace = "opencl_unroll_hint(4)", with = "opencl_unroll_hint(-1)" }
*/
kernel void probe(global const int *in, global int *out)
{
    int sum = 0;
    __attribute__((opencl_unroll_hint(4)))
    for (int i = 1; i <= in[0]; i++)
        sum += in[i];
    out[0] = sum;
}
