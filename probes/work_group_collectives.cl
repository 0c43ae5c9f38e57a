/* clprobe
description = "work_group_reduce_add and its kin"
extensions = ["__opencl_c_work_group_collective_functions"]
needs = ["-cl-std=CL3.0", "-cl-std=CL2.0"]
work_items = 4
input = [1, 2, 3, 4]
expect = [10]
*/
kernel void probe(global const int *in, global int *out)
{
    int sum = work_group_reduce_add(in[get_local_id(0)]);
    if (get_local_id(0) == 0)
        out[0] = sum;
}
