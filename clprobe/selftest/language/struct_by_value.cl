/* clprobe
description = "A callee changes its own copy of a struct, not the caller's"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [116, 116, -2, 8]
*/
typedef struct { char tag; int values[3]; short last; } Record;

int spoil(Record r, int i) { r.values[i] += 100; r.last = 0; return r.values[0] + r.values[1] + r.values[2]; }

kernel void probe(global const int *in, global int *out)
{
    Record r = {in[0], {in[1], in[2], in[3]}, in[4]};
    out[0] = spoil(r, in[5]);
    out[1] = spoil(r, in[6]);
    out[2] = r.values[in[5]];
    out[3] = r.tag + r.last;
}
