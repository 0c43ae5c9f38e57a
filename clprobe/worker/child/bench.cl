// Each kernel adds its result to out, so the total shows that every launch really ran.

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
#define MEMORY(width)                                                                      \
    kernel void memory_##width(global uint *out, global const VECTOR(uint, width) *data)   \
    {                                                                                      \
        data += get_group_id(0) * GROUP * (WORDS / width) + get_local_id(0);               \
        VECTOR(uint, width) sum = 0;                                                       \
        _Pragma("unroll 16") for (int k = 0; k < WORDS / width; k++) sum += data[k * GROUP]; \
        out[get_global_id(0)] += SUM##width(sum);                                          \
    }

// Eight independent chains of x = x * a + b, 32 steps a round. The compiler cannot know that
// a and b are 1, which makes each lane count its steps exactly.
#define STEP x0 = mad(x0, a, b); x1 = mad(x1, a, b); x2 = mad(x2, a, b); x3 = mad(x3, a, b); \
             x4 = mad(x4, a, b); x5 = mad(x5, a, b); x6 = mad(x6, a, b); x7 = mad(x7, a, b);
#define FOUR(code) code code code code
#define FLOPS(name, type, width)                                                           \
    kernel void name##_##width(global uint *out, global const float *in, int rounds)       \
    {                                                                                      \
        typedef VECTOR(type, width) T;                                                     \
        T a = in[0], b = in[1], x0;                                                        \
        for (int lane = 0; lane < width; lane++) /* unequal lanes cannot be merged */      \
            ((type *)&x0)[lane] = in[2 + lane] + (get_global_id(0) & 63);                  \
        T x1 = x0 + b, x2 = x1 + b, x3 = x2 + b, x4 = x3 + b, x5 = x4 + b, x6 = x5 + b, x7 = x6 + b; \
        _Pragma("unroll 1") for (int r = 0; r < rounds; r++) { FOUR(FOUR(STEP STEP)) }     \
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
