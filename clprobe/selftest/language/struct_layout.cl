/* clprobe
description = "Padding, alignment and packed structs"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [32, 16, 14, 84215045, 7340030]
*/
typedef struct { char a; int b; char c; int4 d; } Padded;
typedef struct __attribute__((packed)) { char a; int b; short c; } Packed;

kernel void probe(global const int *in, global int *out)
{
    Padded padded;
    Packed packed[2] = {{in[0], in[1] << 20, in[2]}, {in[3], in[4] * 0x01010101, in[5]}};
    out[0] = sizeof padded;
    out[1] = (char *)&padded.d - (char *)&padded;
    out[2] = sizeof packed;
    out[3] = packed[in[5]].b;
    out[4] = packed[in[6]].b + packed[in[6]].c;
}
