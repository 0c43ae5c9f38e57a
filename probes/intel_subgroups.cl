/* clprobe
description = "Intel's sub-group shuffles"
extensions = ["cl_intel_subgroups"]
work_items = 16
input = [7]
expect = [7]
*/
#ifdef cl_intel_subgroups
#pragma OPENCL EXTENSION cl_intel_subgroups : enable
#endif

kernel void probe(global const int *in, global int *out)
{
    uint last = get_sub_group_size() - 1;
    int value = intel_sub_group_shuffle(in[0] + (int)get_sub_group_local_id(), last);
    if (get_local_id(0) == 0)
        out[0] = value - (int)last;
}
