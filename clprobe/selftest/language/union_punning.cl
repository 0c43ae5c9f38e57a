/* clprobe
description = "One member of a union read through another"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [0x40400000, 0x0208, 0x000B000B, 0x3]
*/
typedef union { float real; uint bits; uchar bytes[4]; ushort2 halves; } Word;

kernel void probe(global const int *in, global int *out)
{
    Word word;
    word.real = in[0];
    out[0] = word.bits;
    word.bits = 0x01010101 * in[4];
    word.bytes[in[5]] = word.bytes[in[0] - 1] = 0xFF;
    out[1] = word.bytes[0] + word.bytes[1] + word.bytes[2] + word.bytes[3];
    word.halves = (ushort2)(in[3]);
    out[2] = word.bits;
    word.bits = 0x40400000 + in[6];
    out[3] = (int)word.real;
}
