/* clprobe
description = "Macros with __VA_ARGS__"
input = [50, 1, 42]
expect = [42]
*/
#define CALL(function, ...) function(__VA_ARGS__)

kernel void probe(global const int *in, global int *out)
{
    out[0] = CALL(clamp, in[0], in[1], in[2]);
}
