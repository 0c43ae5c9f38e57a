// One round reads what the last round wrote, computes it a second time to compare, and writes new values.
// A value is noise from its address and the round's salt, put through x = x * x - 1.9 many times. That map
// is chaotic, so a wrong bit on the way spreads. The noise is flipped into the result, so that all bits vary.
#pragma OPENCL FP_CONTRACT OFF

#ifdef DOUBLES
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef double2 Values;
#define START(noise) as_double2(((noise) & (uint4)(~0u, 0xFFFFFu, ~0u, 0xFFFFFu)) | (uint4)(0, 0x3FE00000u, 0, 0x3FE00000u))
#else
typedef float4 Values;
#define START(noise) as_float4(((noise) & 0x7FFFFFu) | 0x3F000000u)
#endif

#ifdef FUSED
#define STEP(x) x = fma(x, x, (Values)(-1.9f));
#else
#define STEP(x) x = x * x + (Values)(-1.9f);
#endif

uint4 noise_at(uint index, uint salt)
{
    uint4 noise = ((uint4)(0, 1, 2, 3) + (4 * index + salt)) * SCRAMBLE;
    return (noise ^ (noise >> 15)) * SCRAMBLE;
}

// `steps` is a multiple of 4. `shift` gives each block to another work-group than the one that wrote it.
kernel void burn(global uint4 *data, global uint *report, uint region, uint first_block, uint shift,
                 uint old_salt, uint new_salt, uint steps, uint checks)
{
    uint first = FIRST_IN(first_block + ((uint)get_group_id(0) + shift) % (uint)get_num_groups(0));
    uint count = 0, lowest = 0, highest = 0, bits = 0;
    for (uint k = 0; k < RUN; k++) {
        uint index = first + k * GROUP;
        uint4 found = data[index], old_noise = noise_at(index, old_salt), new_noise = noise_at(index, new_salt);
        Values before = START(old_noise), after = START(new_noise);
        for (uint done = 0; done < steps; done += 4) {
            STEP(before) STEP(after) STEP(before) STEP(after)
            STEP(before) STEP(after) STEP(before) STEP(after)
        }
        data[index] = as_uint4(after) ^ new_noise;

        uint4 wrong = found ^ as_uint4(before) ^ old_noise;
        uint wrong_bits = wrong.s0 | wrong.s1 | wrong.s2 | wrong.s3;
        if (wrong_bits && checks) {
            lowest = count ? lowest : 4 * index + (wrong.s0 ? 0 : wrong.s1 ? 1 : wrong.s2 ? 2 : 3);
            highest = 4 * index + (wrong.s3 ? 3 : wrong.s2 ? 2 : wrong.s1 ? 1 : 0);
            count += (wrong.s0 != 0) + (wrong.s1 != 0) + (wrong.s2 != 0) + (wrong.s3 != 0);
            bits |= wrong_bits;
        }
    }
    count_group(report + ROW_SIZE * region);
    if (count)
        report_errors(report + ROW_SIZE * region, count, lowest, highest, bits);
}
