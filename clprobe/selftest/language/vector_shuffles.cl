/* clprobe
description = "Swizzles on both sides, shuffle, shuffle2, any and all"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [7, 9, 5, 20, 1, 7, 3, 7, 3, 9, -2, 3, 5, 201260566]
*/
kernel void probe(global const int *in, global int *out)
{
    int8 v = vload8(0, in);
    int4 a = v.lo, b = v.odd;
    a.wx = a.xw;
    b.even = v.s72;
    vstore4(a.zzyx + b, 0, out);
    vstore4(shuffle(v, as_uint4(v.hi)), 1, out);
    vstore4(shuffle2(a, b, as_uint4(v.lo)), 2, out);
    out[12] = any(a) + 2 * all(a) + 4 * all(b.xy < 100);
    out[13] = (a > b ? a : b).s1 + as_int(convert_char4(b.yzzy));
}
