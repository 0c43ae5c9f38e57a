/* clprobe
description = "__attribute__((reqd_work_group_size))"
work_items = 4
input = [10]
expect = [14]
twin = { replace = "reqd_work_group_size(4, 1, 1)", with = "reqd_work_group_size(4, 1)" }
*/
__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void probe(global const int *in, global int *out)
{
    if (get_local_id(0) == 0)
        out[0] = in[0] + (int)get_local_size(0);
}
