/* clprobe
description = "AMD's GCN inline assembly"
input = [1234, 1000, 567]
expect = [1234567]
*/
kernel void probe(global const int *in, global int *out)
{
    int result = 0;
    __asm__("v_mad_u32_u24 %0, %1, %2, %3" : "=v"(result) : "v"(in[0]), "v"(in[1]), "v"(in[2]));
    out[0] = result;
}
