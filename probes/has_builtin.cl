/* clprobe
description = "__has_builtin"
input = [42]
expect = [42]
*/
#if !__has_builtin(__builtin_expect) || __has_builtin(__builtin_clprobe_invented)
#error __has_builtin gives wrong answers
#endif

kernel void probe(global const int *in, global int *out)
{
    out[0] = in[0];
}
