/* clprobe
description = "for, while and do, with break, continue and an early return"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [48, 111, 89, 1699]
*/
int find(global const int *values, int wanted)
{
    for (int i = 0; i < 8; i++)
        for (int j = i + 1; j < 8; j++)
            if (values[i] + values[j] == wanted)
                return 10 * i + j;
    return -1;
}

kernel void probe(global const int *in, global int *out)
{
    int sum = 0, steps = 0, n = in[7] * 3, a = in[6], b = in[5];
    for (int i = 0; i < 20; i++) {
        if (i % in[0] == 0)
            continue;
        if (i > in[3])
            break;
        sum += i;
    }
    do
        n = n % 2 ? 3 * n + 1 : n / 2;
    while (++steps, n != 1);
    for (uchar i = 250; i != in[4]; i++) {
        int kept = a;
        a = b;
        b += kept;
    }
    out[0] = sum;
    out[1] = steps;
    out[2] = a;
    out[3] = find(in, in[3] + 5) * 100 + find(in, 1000);
}
