/* clprobe
description = "printf with vectors of each size of element"
prints = "<3,7,-2,11|3,-2|3,7,11|7.0,-2.0>"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [3]
*/
kernel void probe(global const int *in, global int *out)
{
    int4 v = vload4(0, in);
    printf("<%v4hld|%v2hhd|%v3hu|%.1v2hlf>\n", v, convert_char2(v.xz),
           convert_ushort3(v.xyw), convert_float2(v.yz));
    out[0] = in[0];
}
