/* clprobe
description = "Short circuits, promotions, bool, enum and compound assignment"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [1, 12, 1378, 2, 3, 1416]
*/
enum Level { LOW = -1, MIDDLE, HIGH = 40 };

int noted(int *log, int value) { *log = *log * 10 + 1 + (value != 0); return value; }

kernel void probe(global const int *in, global int *out)
{
    int log = 0;
    uchar small = in[2];
    short narrow = in[3] * 1000;
    bool truth = in[0] * 256, flags[2] = {in[6], in[5] * 0.5f};
    out[0] = (noted(&log, in[6]) && noted(&log, 1)) || noted(&log, in[0]) || noted(&log, 0);
    out[1] = log;
    small += in[4];
    narrow >>= in[0];
    out[2] = small + narrow++;
    out[3] = (in[2] < (uint)in[0]) + 2 * ((char)in[2] < (uchar)in[0]);
    out[4] = truth + 2 * flags[in[5]] + 4 * flags[in[6]];
    out[5] = (enum Level)in[6] == MIDDLE ? HIGH + narrow : LOW;
}
