/* clprobe
description = "vload_half and vstore_half, with each rounding"
input = [3, 7, -2, 11, 5, 1, 0, 9, 0, 0]
expect = [2050, 2048, -2048, -2050, 2050, -2050]
*/
kernel void probe(global int *in, global int *out)
{
    // Only vload_half and vstore_half touch the halves, as a ushort may not alias them.
    global half *halves = (global half *)(in + 8);
    float value = 2049.5f * in[5];
    vstore_half_rte(value, 0, halves);
    vstore_half_rtz(value, 1, halves);
    vstore_half_rtp(-value, 2, halves);
    vstore_half_rtn(-value, 3, halves);
    vstore4(convert_int4(vload_half4(0, halves)), 0, out);
    out[4] = (int)vload_half(in[6], halves);
    out[5] = (int)vload_half(in[0], halves);
}
