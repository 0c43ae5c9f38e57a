/* clprobe
description = "__attribute__((overloadable))"
input = [20]
expect = [21, 40]
*/
__attribute__((overloadable)) int change(int x) { return x + 1; }
__attribute__((overloadable)) int change(float x) { return (int)x * 2; }

kernel void probe(global const int *in, global int *out)
{
    out[0] = change(in[0]);
    out[1] = change((float)in[0]);
}
