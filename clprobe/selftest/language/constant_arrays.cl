/* clprobe
description = "Constant arrays, structs, vectors and strings"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [-69998, 596, 6, 117]
*/
typedef struct { char small; int large; float2 pair; } Entry;

constant Entry entries[] = {{1, 100000, (float2)(1.5f, 2.5f)}, {-2, -70000, (float2)(3.5f, 4.5f)}};
constant short table[2][4] = {{1, -2, 3, -4}, {500, 600}};
constant uchar3 colours[] = {(uchar3)(1, 2, 3), (uchar3)(4, 5, 6)};
constant char text[] = "OpenCL";

kernel void probe(global const int *in, global int *out)
{
    constant char *letter = text + in[0];
    Entry entry = entries[in[5]];
    out[0] = entry.small + entry.large + (int)entry.pair.y;
    out[1] = table[in[6]][in[0]] + table[in[5]][in[5]] + table[in[5]][in[0]];
    out[2] = colours[in[5]].z;
    out[3] = letter[0] + letter[3] + sizeof text;
}
