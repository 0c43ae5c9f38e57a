/* clprobe
description = "__attribute__((reqd_work_group_size))"
input = [10]
expect = [11]
twin = { replace = "reqd_work_group_size(1, 1, 1)", with = "reqd_work_group_size(1, 1)" }
*/
__attribute__((reqd_work_group_size(1, 1, 1)))
kernel void probe(global const int *in, global int *out)
{
    out[0] = in[0] + (int)get_local_size(0);
}
