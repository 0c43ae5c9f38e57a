// What the kernels of memory.cl and burn.cl share. A work-group covers one block, and neighbouring
// work-items neighbouring vectors. `row` is the buffer's row of the report.
#define FIRST_IN(block) ((block) * GROUP * RUN + (uint)get_local_id(0))
enum { GROUPS_RUN, WRONG_WORDS, FIRST_WRONG, LAST_WRONG, WRONG_BITS, ROW_SIZE };

void count_group(global uint *row)
{
    if (get_local_id(0) == 0)
        atomic_inc(row + GROUPS_RUN);
}

void report_errors(global uint *row, uint count, uint first, uint last, uint bits)
{
    atomic_add(row + WRONG_WORDS, count);
    atomic_min(row + FIRST_WRONG, first);
    atomic_max(row + LAST_WRONG, last);
    atomic_or(row + WRONG_BITS, bits);
}
