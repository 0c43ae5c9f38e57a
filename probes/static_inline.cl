/* clprobe
description = "static inline functions"
input = [21]
expect = [42]
*/
static inline int twice(int x) { return 2 * x; }

kernel void probe(global const int *in, global int *out)
{
    out[0] = twice(in[0]);
}
