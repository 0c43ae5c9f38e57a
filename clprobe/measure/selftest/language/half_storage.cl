/* clprobe
description = "vload_half and vstore_half, with each rounding"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [2050, 2048, -2048, -2050, 26625, -2050]
*/
kernel void probe(global const int *in, global int *out)
{
    ushort bits[4];
    float value = 2049.5f * in[5];
    vstore_half_rte(value, 0, (half *)bits);
    vstore_half_rtz(value, 1, (half *)bits);
    vstore_half_rtp(-value, 2, (half *)bits);
    vstore_half_rtn(-value, 3, (half *)bits);
    vstore4(convert_int4(vload_half4(0, (half *)bits)), 0, out);
    out[4] = bits[in[6]];
    out[5] = (int)vload_half(in[0], (half *)bits);
}
