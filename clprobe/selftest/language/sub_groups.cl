/* clprobe
description = "Sums, scans, votes and broadcasts in sub-groups of any size"
extensions = ["cl_khr_subgroups", "cl_intel_subgroups", "__opencl_c_subgroups"]
needs = ["-cl-std=CL3.0", "-cl-std=CL2.0"]
work_items = 16
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [15, 15, 15, 15, 15, 15, 15, 15, 15, 15, 15, 15, 15, 15, 15, 15]
*/
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif

kernel void probe(global const int *in, global int *out)
{
    int lane = get_sub_group_local_id(), size = get_sub_group_size(), step = in[0];
    int sum = sub_group_reduce_add(lane * step);
    int before = sub_group_scan_exclusive_add(step);
    int last = sub_group_broadcast(lane + step, size - 1);
    int some = sub_group_any(lane == size - 1), every = sub_group_all(lane > 0);
    out[get_local_id(0)] = (sum == step * size * (size - 1) / 2) + 2 * (before == lane * step)
                           + 4 * (last == size - 1 + step) + 8 * (some && !every);
}
