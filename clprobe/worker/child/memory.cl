// A word is its address times `factor`, with `mask` flipped in it. `base` stands for the buffer's first word.
#define PARAMETERS global uint *report, uint region, uint base, uint factor, uint mask
#define PATTERN(word) (((word) * factor + base) ^ mask)
#define VECTOR_AT(index) PATTERN((uint4)(0, 1, 2, 3) + 4 * (index))

kernel void fill(global uint4 *data, PARAMETERS)
{
    uint first = FIRST_IN((uint)get_group_id(0));
    for (uint k = 0; k < RUN; k++)
        data[first + k * GROUP] = VECTOR_AT(first + k * GROUP);
    count_group(report + ROW_SIZE * region);
}

kernel void check(global const uint4 *data, PARAMETERS)
{
    uint first = FIRST_IN((uint)get_group_id(0));
    uint4 seen = 0;
    for (uint k = 0; k < RUN; k++)
        seen |= data[first + k * GROUP] ^ VECTOR_AT(first + k * GROUP);
    count_group(report + ROW_SIZE * region);

    uint bits = seen.s0 | seen.s1 | seen.s2 | seen.s3;
    if (!bits)
        return;
    // Read again to find where. An error that has gone by now still counts, for the whole run.
    uint count = 0, lowest = 4 * first, highest = 4 * (first + (RUN - 1) * GROUP) + 3;
    for (uint k = 0; k < 4 * RUN; k++) {
        uint word = 4 * (first + k / 4 * GROUP) + k % 4;
        if (((global const volatile uint *)data)[word] != PATTERN(word)) {
            lowest = count++ ? lowest : word;
            highest = word;
        }
    }
    report_errors(report + ROW_SIZE * region, max(count, 1u), lowest, highest, bits);
}
