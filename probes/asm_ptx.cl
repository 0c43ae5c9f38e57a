/* clprobe
description = "NVIDIA's PTX inline assembly"
input = [1234, 1000, 567]
expect = [1234567]
*/
kernel void probe(global const int *in, global int *out)
{
    int result = 0;
    __asm__("mad.lo.s32 %0, %1, %2, %3;" : "=r"(result) : "r"(in[0]), "r"(in[1]), "r"(in[2]));
    out[0] = result;
}
