/* clprobe
description = "Variables in global memory at program scope"
needs = ["-cl-std=CL3.0", "-cl-std=CL2.0"]
input = [2]
expect = [42]
*/
volatile global int counter = 40;

kernel void probe(global const int *in, global int *out)
{
    counter += in[0];
    out[0] = counter;
}
