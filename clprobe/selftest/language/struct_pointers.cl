/* clprobe
description = "Structs through private, local and global pointers"
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [10, 196611, 16, 327685, -2]
*/
typedef struct { int key; short low, high; } Item;

void bump(Item *item) { item->key += item->high; }
void copy_out(local const Item *from, global Item *to) { *to = *from; }

kernel void probe(global const int *in, global int *out)
{
    local Item shared[2];
    Item items[3] = {{in[0], 1, 2}, {in[1], 3, 3}, {in[3], 5, 5}};
    for (Item *item = items + in[5]; item != items + 3; item++)
        bump(item);
    shared[0] = items[in[5]];
    shared[1] = items[2];
    copy_out(shared + in[6], (global Item *)out);
    copy_out(shared + in[5], (global Item *)out + 1);
    out[4] = ((global const Item *)in)[in[5]].key;
}
