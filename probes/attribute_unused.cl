/* clprobe
description = "__attribute__((unused))"
input = [41, 7]
expect = [42]
twin = { replace = "unused", with = "unused(1, 2, 3)" }
*/
kernel void probe(global const int *in, global int *out)
{
    int spare __attribute__((unused)) = in[1];
    out[0] = in[0] + 1;
}
