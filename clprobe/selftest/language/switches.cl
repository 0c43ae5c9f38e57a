/* clprobe
description = "switch with fall-through, a default in the middle, and continue inside a loop"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [10, 1100, 11, 1000, 7, 1100, -1, 1100]
*/
kernel void probe(global const int *in, global int *out)
{
    for (int i = 0; i < 8; i++) {
        int value = 0;
        out[i] = -1;
        switch (in[i]) {
        case -2:
            value += 1;
        case 3:
            value += 10;
            break;
        default:
            value += 100;
        case 11:
            value += 1000;
            break;
        case 0:
            continue;
        case 5:
            switch ((char)(in[i] - 6)) {
            case -1:
                value = 7;
            }
        }
        out[i] = value;
    }
}
