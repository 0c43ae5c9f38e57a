/* clprobe
description = "Loops that end in another round for each work-item"
work_items = 8
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [701, 201, 501, 801, 1603, 303, 1903, 603]
*/
kernel void probe(global const int *in, global int *out)
{
    int id = get_local_id(0), n = id + in[0], steps = 0, first = 0;
    do {
        n = n % 2 ? 3 * n + 1 : n / 2;
        steps++;
    } while (n != 1);
    while (first < 8 && in[first] <= id + 3)
        first++;
    out[id] = 100 * steps + first;
}
