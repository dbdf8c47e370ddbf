// Kernels for the conformance suite. Between them they use the whole dialect.

// out[i] = factor * in[i] + offset. A null `in` reads as zeros.
LEVADA_KERNEL void affine(LEVADA_BUFFER(levada_u32, out), LEVADA_BUFFER(const levada_u32, in), levada_u32 factor,
                          levada_u32 offset, levada_u64 count) {
  LEVADA_OPEN(levada_u32, out);
  LEVADA_OPEN(const levada_u32, in);
  LEVADA_FOR_EACH (i, count) {
    out[i] = factor * (in ? in[i] : 0) + offset;
  }
}

// Takes `steps` steps of xorshift, one after the other, so that it is still running when the host goes on.
LEVADA_KERNEL void churn(LEVADA_BUFFER(levada_u32, state), levada_u32 steps) {
  LEVADA_OPEN(levada_u32, state);
  levada_u32 x = *state;
  for (levada_u32 i = 0; i < steps; i++) {
    x ^= x << 13;
    x ^= x >> 17;
    x ^= x << 5;
  }
  *state = x;
}

LEVADA_FUNCTION float opposite(LEVADA_LOCAL const float *values) { return values[LEVADA_THREADS - 1 - LEVADA_THREAD]; }

// Each thread writes what the opposite thread of its block held, and where it is itself.
LEVADA_KERNEL_OF(64) void mirror(LEVADA_BUFFER(float4, out)) {
  LEVADA_OPEN(float4, out);
  LEVADA_SHARED float values[64];
  values[LEVADA_THREAD] = (float)(100 * LEVADA_BLOCK + LEVADA_THREAD);
  LEVADA_BARRIER();
  out[LEVADA_BLOCK * LEVADA_THREADS + LEVADA_THREAD] =
      LEVADA_FLOAT4(opposite(values), (float)LEVADA_THREAD, (float)LEVADA_BLOCK, (float)LEVADA_BLOCKS);
}

// Replaces each pair (a, b) with (a / b, the square root of a).
LEVADA_KERNEL void divide_and_root(LEVADA_BUFFER(float, pairs), levada_u64 count) {
  LEVADA_OPEN(float, pairs);
  LEVADA_FOR_EACH (i, count) {
    float a = pairs[2 * i], b = pairs[2 * i + 1];
    pairs[2 * i] = a / b;
    pairs[2 * i + 1] = sqrtf(a);
  }
}

LEVADA_KERNEL void multiply_high(LEVADA_BUFFER(levada_u64, out), levada_u64 a, levada_u64 b) {
  LEVADA_OPEN(levada_u64, out);
  *out = levada_multiply_high(a, b);
}
