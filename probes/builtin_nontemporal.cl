/* clprobe
description = "__builtin_nontemporal_load and _store"
input = [41]
expect = [42]
*/
kernel void probe(global const int *in, global int *out)
{
    __builtin_nontemporal_store(__builtin_nontemporal_load(in) + 1, out);
}
