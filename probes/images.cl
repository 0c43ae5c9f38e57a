/* clprobe
description = "Reading a 2D image through a sampler"
image = true
input = [1, 0, 0, 0, 11, 12, 13, 14]
expect = [11, 12, 13, 14]
*/
constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;

kernel void probe(global const int *in, global int *out, read_only image2d_t image)
{
    vstore4(read_imagei(image, nearest, (int2)(in[0], in[1])), 0, out);
}
