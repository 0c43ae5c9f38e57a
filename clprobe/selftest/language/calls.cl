/* clprobe
description = "Nested calls with many arguments of mixed sizes, and results through pointers"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [-195186, 22, 2]
*/
int mixed(char a, short b, int c, float d, uchar e, int2 f, ushort g) { return a + 2 * b + 3 * c + (int)d + e * f.y - g * f.x; }
int twice(int x, int *calls) { ++*calls; return 2 * x; }
void swap(int *a, int *b) { int kept = *a; *a = *b; *b = kept; }

kernel void probe(global const int *in, global int *out)
{
    int calls = 0, a = in[0], b = in[1];
    out[0] = mixed(in[2], in[2] * 100, in[3], in[4] * 1.5f, in[2], (int2)(a, b), in[2]);
    swap(&a, &b);
    out[1] = twice(twice(a, &calls) - b, &calls);
    out[2] = calls;
}
