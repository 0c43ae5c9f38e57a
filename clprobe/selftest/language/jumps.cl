/* clprobe
description = "goto out of loops, backwards, and forwards inside a loop"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [34, 7, 410]
*/
kernel void probe(global const int *in, global int *out)
{
    int i, j = 0, count = 0, sum = 0;
    for (i = 0; i < 8; i++)
        for (j = 0; j < 8; j++)
            if (in[i] * in[j] == 55)
                goto found;
    found:
    out[0] = 10 * i + j;
    again:
    if (++count < in[1])
        goto again;
    out[1] = count;
    for (i = 0; i < in[4]; i++) {
        if (i < in[5])
            goto middle;
        sum += 100;
    middle:
        sum += i;
    }
    out[2] = sum;
}
