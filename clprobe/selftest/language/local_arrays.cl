/* clprobe
description = "Local arrays of several types, side by side"
work_items = 16
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [
    159, 12180, 24211, 36245, 3281, 15298, 27337, 39363, 6399, 18420, 30451, 42005, 9041, 21058, 33097,
    45123,
]
*/
kernel void probe(global const int *in, global int *out)
{
    local char small[16];
    local int4 wide[16];
    local short grid[4][4];
    int id = get_local_id(0);
    small[id] = in[id % 8];
    wide[id] = (int4)(id, id * 2, id * 3, in[1]);
    grid[id / 4][id % 4] = id * in[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = small[15 - id] + wide[(id + 5) % 16].z * 10 + grid[id % 4][id / 4] * 1000;
}
