/* clprobe
description = "sub_group_shuffle"
extensions = ["cl_khr_subgroup_shuffle"]
needs = ["-cl-std=CL3.0", "-cl-std=CL2.0"]
work_items = 16
input = [7]
expect = [7]
*/
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif

kernel void probe(global const int *in, global int *out)
{
    uint last = get_sub_group_size() - 1;
    int value = sub_group_shuffle(in[0] + (int)get_sub_group_local_id(), last);
    if (get_local_id(0) == 0)
        out[0] = value - (int)last;
}
