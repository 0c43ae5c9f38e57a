/* clprobe
description = "Pointers without an address space"
needs = ["-cl-std=CL3.0", "-cl-std=CL2.0"]
input = [5, 1]
expect = [5, 6]
*/
kernel void probe(global const int *in, global int *out)
{
    int own = in[0] + 1;
    // Which memory each pointer means is known only at run time.
    const int *choices[2] = {in, &own};
    out[0] = *choices[1 - in[1]];
    out[1] = *choices[in[1]];
}
