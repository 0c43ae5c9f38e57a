/* clprobe
description = "OpenCL C 2.0, with its generic pointers and globals"
needs = ["-cl-std=CL2.0"]
input = [40]
expect = [3]
*/
#if !defined(__OPENCL_C_VERSION__) || __OPENCL_C_VERSION__ < 200
#error the language version is below 2.0
#endif

// Version 3.0 made these optional, so the number alone proves nothing.
global int stored;

kernel void probe(global const int *in, global int *out)
{
    int *generic_pointer = &stored;
    *generic_pointer = in[0];
    out[0] = ctz(stored);
}
