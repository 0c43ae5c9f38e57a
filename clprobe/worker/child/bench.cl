// Each kernel adds its result to out, so the total shows that every launch really ran.

#pragma OPENCL FP_CONTRACT ON

#define GLUE(type, width) type##width
#define VECTOR(type, width) GLUE(type, width)
#define uint1 uint
#define float1 float
#define double1 double
#define SUM1(v) (v)
#define SUM2(v) ((v).s0 + (v).s1)
#define SUM4(v) SUM2((v).lo + (v).hi)
#define SUM8(v) SUM4((v).lo + (v).hi)
#define SUM16(v) SUM8((v).lo + (v).hi)

kernel void launch(global uint *out) { out[0] += 1; }

// The words of one work-item of memory_*, each set to its index times STRIDE.
kernel void fill(global uint *data)
{
    size_t i = get_group_id(0) * get_local_size(0) * WORDS + get_local_id(0);
    for (int k = 0; k < WORDS; k++, i += get_local_size(0))
        data[i] = (uint)i * STRIDE;
}

// A work-group reads one contiguous block, neighbouring work-items neighbouring vectors.
#define UNROLL1 _Pragma("unroll 16")
#define UNROLL2 UNROLL1
#define UNROLL4 UNROLL1
#define UNROLL8 _Pragma("unroll 8")
#define UNROLL16 _Pragma("unroll 4")
#define MEMORY(width)                                                                      \
    kernel void memory_##width(global uint *out, global const VECTOR(uint, width) *data)   \
    {                                                                                      \
        data += get_group_id(0) * GROUP * (WORDS / width) + get_local_id(0);               \
        VECTOR(uint, width) sum = 0;                                                       \
        UNROLL##width for (int k = 0; k < WORDS / width; k++) sum += data[k * GROUP];      \
        out[get_global_id(0)] += SUM##width(sum);                                          \
    }

// Eight independent chains of x = x * a + a, 128 multiply-adds a round at every width: enough to
// hide the loop, few enough to compile quickly. The compiler cannot know that a is 1, which makes
// each lane count its steps exactly. A third register operand would slow NVIDIA's fp64 by 7%.
#define STEP x0 = x0 * a + a; x1 = x1 * a + a; x2 = x2 * a + a; x3 = x3 * a + a; \
             x4 = x4 * a + a; x5 = x5 * a + a; x6 = x6 * a + a; x7 = x7 * a + a;
#define ROUND16 STEP
#define ROUND8 ROUND16 ROUND16
#define ROUND4 ROUND8 ROUND8
#define ROUND2 ROUND4 ROUND4
#define ROUND1 ROUND2 ROUND2
#define LANES1 0
#define LANES2 0, 1
#define LANES4 LANES2, 2, 3
#define LANES8 LANES4, 4, 5, 6, 7
#define LANES16 LANES8, 8, 9, 10, 11, 12, 13, 14, 15
// Chains and lanes start unequal, and a known distance apart only at run time, so none can be merged.
#define FLOPS(name, type, width)                                                           \
    kernel void name##_##width(global uint *out, float one, float apart, int rounds)       \
    {                                                                                      \
        typedef VECTOR(type, width) T;                                                     \
        T a = one, b = apart, x0 = (T)(LANES##width) * b + (type)(get_global_id(0) & 63);  \
        T x1 = x0 + b, x2 = x1 + b, x3 = x2 + b, x4 = x3 + b, x5 = x4 + b, x6 = x5 + b, x7 = x6 + b; \
        _Pragma("unroll 1") for (int r = 0; r < rounds; r++) { ROUND##width }              \
        T sum = x0 + x1 + x2 + x3 + x4 + x5 + x6 + x7;                                     \
        out[get_global_id(0)] += (uint)SUM##width(sum);                                    \
    }

#ifdef WITH_memory
MEMORY(1) MEMORY(2) MEMORY(4) MEMORY(8) MEMORY(16)
#endif
#ifdef WITH_fp32
FLOPS(fp32, float, 1) FLOPS(fp32, float, 2) FLOPS(fp32, float, 4) FLOPS(fp32, float, 8) FLOPS(fp32, float, 16)
#endif
#ifdef WITH_fp64
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
FLOPS(fp64, double, 1) FLOPS(fp64, double, 2) FLOPS(fp64, double, 4) FLOPS(fp64, double, 8) FLOPS(fp64, double, 16)
#endif
