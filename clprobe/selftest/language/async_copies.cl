/* clprobe
description = "async_work_group_copy, plain and strided"
work_items = 8
input = [3, 7, -2, 11, 5, 1, 0, 9]
expect = [18, 2, 22, 14, 22, -4, 14, 6]
*/
kernel void probe(global const int *in, global int *out)
{
    local int cells[8];
    int id = get_local_id(0);
    event_t event = async_work_group_copy(cells, in, 4, 0);
    event = async_work_group_strided_copy(cells + 4, in + 1, 4, 2, event);
    wait_group_events(1, &event);
    out[id] = cells[7 - id] * 2;
}
