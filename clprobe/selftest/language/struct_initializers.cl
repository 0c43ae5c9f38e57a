/* clprobe
description = "Members that an initializer leaves out are zero"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [3, 7110, 6, -2]
*/
typedef struct { int a; short b[3]; struct { char c; int d; } inner; } Nested;

kernel void probe(global const int *in, global int *out)
{
    Nested some[2] = {{in[0]}, {.inner.d = in[1], .b = {[1] = in[3]}}};
    int sparse[8] = {[2] = in[4], 6};
    Nested copy = some[in[5]];
    out[0] = some[in[6]].a + some[in[6]].b[2] + some[in[6]].inner.d;
    out[1] = copy.a + copy.b[0] + copy.b[1] * 10 + copy.inner.c + copy.inner.d * 1000;
    out[2] = sparse[in[0]] + sparse[in[1]];
    out[3] = ((Nested){.a = in[2]}).a;
}
