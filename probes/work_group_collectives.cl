/* clprobe
description = "work_group_reduce_add and its kin"
extensions = ["__opencl_c_work_group_collective_functions"]
needs = ["-cl-std=CL3.0", "-cl-std=CL2.0"]
# More than a warp or SIMD vector, as a driver may reduce only within one.
work_items = 64
input = [3]
expect = [3]
*/
kernel void probe(global const int *in, global int *out)
{
    int sum = work_group_reduce_add(in[0] + (int)get_local_id(0));
    int size = (int)get_local_size(0);
    if (get_local_id(0) == 0)
        out[0] = (sum - size * (size - 1) / 2) / size;
}
