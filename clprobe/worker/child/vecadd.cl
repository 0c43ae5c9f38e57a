// c = a + b over n floats, WIDTH at a time. n comes in halves, as embedded devices lack ulong.
kernel void vecadd(global const float *a, global const float *b, global float *c, uint n_low, uint n_high)
{
    size_t n = n_low + ((size_t)n_high << 16 << 16);
    size_t i = get_global_id(0);
    if (i < n / WIDTH) {
        ((global VECTOR *)c)[i] = ((global const VECTOR *)a)[i] + ((global const VECTOR *)b)[i];
    } else if (i == n / WIDTH) {
        for (size_t k = i * WIDTH; k < n; k++)
            c[k] = a[k] + b[k];
    }
}

// A driver takes these from a library of its own, which may be broken although it can add.
kernel void built_ins(global const float *in, global float *out)
{
    float x = in[0], y = in[1], z = in[2];
    out[0] = sin(x);
    out[1] = cos(x);
    out[2] = exp(x);
    out[3] = log(y);
    out[4] = sqrt(y);
    out[5] = pow(y, x);
    out[6] = fma(x, y, z);
}
