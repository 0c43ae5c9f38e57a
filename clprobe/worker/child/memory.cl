// A word's pattern depends on its address, counted in words through all buffers. `high` and `low` are that
// of the buffer's first word; no buffer lies across a multiple of 2^32 words.
#define PARAMETERS uint high, uint low, uint factor, uint mask
#define PATTERN(index) ((((uint4)(0, 1, 2, 3) + (low + 4 * (index))) * factor + high * SCRAMBLE) ^ mask)
// A work-group covers one contiguous block, neighbouring work-items neighbouring vectors.
#define FIRST ((uint)get_group_id(0) * GROUP * RUN + (uint)get_local_id(0))

kernel void fill(global uint4 *data, global uint *report, PARAMETERS)
{
    uint first = FIRST;
    for (uint k = 0; k < RUN; k++)
        data[first + k * GROUP] = PATTERN(first + k * GROUP);
}

// `report` has five words for each buffer: work-groups that ran, wrong words, the first, the last, their bits.
kernel void check(global const uint4 *data, global uint *report, PARAMETERS, uint buffer)
{
    uint first = FIRST;
    uint4 seen = 0;
    report += 5 * buffer;
    for (uint k = 0; k < RUN; k++)
        seen |= data[first + k * GROUP] ^ PATTERN(first + k * GROUP);
    if (get_local_id(0) == 0)
        atomic_inc(report);
    uint bits = seen.s0 | seen.s1 | seen.s2 | seen.s3;
    if (!bits)
        return;
    // Read again to find where. An error that has gone by now still counts, for the whole run.
    uint count = 0, lowest = 4 * first, highest = 4 * (first + (RUN - 1) * GROUP) + 3;
    for (uint k = 0; k < 4 * RUN; k++) {
        uint index = first + k / 4 * GROUP, word = 4 * index + k % 4;
        if (((global const volatile uint *)data)[word] != ((((low + word) * factor) + high * SCRAMBLE) ^ mask)) {
            lowest = count++ ? lowest : word;
            highest = word;
        }
    }
    atomic_add(report + 1, max(count, 1u));
    atomic_min(report + 2, lowest);
    atomic_max(report + 3, highest);
    atomic_or(report + 4, bits);
}
