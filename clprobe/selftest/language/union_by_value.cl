/* clprobe
description = "Unions as arguments, results and members, copied whole"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [564, 404, 420, 10]
*/
typedef union { struct { char tag; int value; } tagged; short shorts[4]; uchar bytes[8]; } Cell;
typedef struct { char kind; Cell cell; } Box;

Cell filled(int x) { Cell c; for (int i = 0; i < 8; i++) c.bytes[i] = x + i; return c; }
int total(Cell c) { int sum = 0; for (int i = 0; i < 8; i++) sum += c.bytes[i] * (i + 1); return sum; }
void clear(Cell *c, int i) { c->bytes[i] = 0; }

kernel void probe(global const int *in, global int *out)
{
    Box box = {in[0], filled(in[1])}, copy = box;
    out[0] = total(filled(in[3]));
    clear(&box.cell, in[5]);
    out[1] = total(box.cell);
    out[2] = total(copy.cell);
    out[3] = copy.cell.bytes[in[0]];
}
