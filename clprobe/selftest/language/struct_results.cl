/* clprobe
description = "Structs as results, also assigned to their own argument"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [7, 3, 6, 34]
*/
typedef struct { int a, b; } Pair;
typedef struct { Pair pair; float4 vector; char tail[3]; } Large;

Pair swapped(Pair p) { Pair q; q.a = p.b; q.b = p.a; return q; }
Large made(int x) { Large l = {{x, x + 1}, (float4)(x), {1, 2, x}}; return l; }

kernel void probe(global const int *in, global int *out)
{
    Pair p = {in[0], in[1]};
    p = swapped(p);
    Large l = in[5] ? made(in[3]) : made(in[4]);
    out[0] = p.a;
    out[1] = p.b;
    out[2] = swapped(made(in[4]).pair).a;
    out[3] = l.pair.b + (int)l.vector.w + l.tail[in[0] - 1];
}
