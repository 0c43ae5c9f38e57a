/* clprobe
description = "The low byte comes first"
input = [0x04030201, 0]
expect = [1]
*/
kernel void probe(global const int *in, global int *out)
{
    // Through memory of its own, as the order of the input is the host's.
    union { int word; uchar bytes[4]; } value;
    value.word = in[0];
    out[0] = value.bytes[in[1]];
}
