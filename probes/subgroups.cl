/* clprobe
description = "Sub-group functions"
extensions = ["cl_khr_subgroups", "cl_intel_subgroups", "__opencl_c_subgroups"]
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
    int sum = sub_group_reduce_add(in[0]);
    if (get_local_id(0) == 0)
        out[0] = sum / (int)get_sub_group_size();
}
