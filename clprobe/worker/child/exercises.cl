// Each work-item writes where it is, at the index that its position in the range gives.
kernel void ranges(global uint *out)
{
    size_t index = 0;
    uint where = 0;
    for (int d = 2; d >= 0; d--) {
        size_t id = get_group_id(d) * get_local_size(d) + get_local_id(d);
        index = index * get_num_groups(d) * get_local_size(d) + id;
        where = where << 10 | (get_global_id(d) + get_global_offset(d) + get_global_size(d));
    }
    out[index] = where | get_work_dim() << 30;
}

kernel void contended_atomics(global uint *out)
{
    uint id = get_global_id(0);
    out[8 + atomic_inc(&out[0])] = 1; // no two may draw the same ticket
    atomic_add(&out[1], id);
    atomic_sub(&out[2], id);
    atomic_max(&out[3], id);
    atomic_or(&out[4], 1u << id % 32);
    atomic_xor(&out[5], id * id);
    for (uint old = 0, seen; (seen = atomic_cmpxchg(&out[6], old, old + 3)) != old;)
        old = seen;
    atomic_dec(&out[7]);
}

kernel void advance(global uint *data) { data[get_global_id(0)] = data[get_global_id(0)] * 3 + 1; }
