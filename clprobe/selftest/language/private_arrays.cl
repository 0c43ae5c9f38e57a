/* clprobe
description = "Private arrays of one and two dimensions, indexed at run time"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [311, -32, 95]
*/
kernel void probe(global const int *in, global int *out)
{
    int sorted[8], grid[4][5];
    for (int i = 0; i < 8; i++) {
        int place = i;
        for (; place > 0 && sorted[place - 1] > in[i]; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = in[i];
    }
    for (int i = 0; i < 20; i++)
        grid[i / 5][i % 5] = i * sorted[i % 8];
    int (*row)[5] = grid + in[5];
    out[0] = sorted[in[0]] * 100 + sorted[in[1]];
    out[1] = grid[in[0]][in[5]];
    out[2] = row[1][in[0]] + (&sorted[7] - &sorted[in[0]]);
}
