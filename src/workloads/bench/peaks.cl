// In the first three, a thread takes one float4.
LEVADA_KERNEL void peak_fill(LEVADA_BUFFER(float4, to), LEVADA_BUFFER(float4, from)) {
  LEVADA_OPEN(float4, from);
  from[LEVADA_BLOCK * LEVADA_THREADS + LEVADA_THREAD] = LEVADA_FLOAT4(1.0f, 1.0f, 1.0f, 1.0f);
}

LEVADA_KERNEL void peak_copy(LEVADA_BUFFER(float4, to), LEVADA_BUFFER(const float4, from)) {
  LEVADA_OPEN(float4, to);
  LEVADA_OPEN(const float4, from);
  int i = LEVADA_BLOCK * LEVADA_THREADS + LEVADA_THREAD;
  to[i] = from[i];
}

LEVADA_KERNEL void peak_triad(LEVADA_BUFFER(float4, to), LEVADA_BUFFER(const float4, from)) {
  LEVADA_OPEN(float4, to);
  LEVADA_OPEN(const float4, from);
  int i = LEVADA_BLOCK * LEVADA_THREADS + LEVADA_THREAD;
  float4 a = to[i], b = from[i];
  to[i] = LEVADA_FLOAT4(a.x + 3.0f * b.x, a.y + 3.0f * b.y, a.z + 3.0f * b.z, a.w + 3.0f * b.w);
}

// A round is 256 fused products and sums a thread, in four chains, so the loop itself costs about 1%. With a factor of
// a half, each chain settles at 2.
#define FOUR(step) step step step step
#define DEFINE_CHAINS(type, name, fused)                                                                               \
  LEVADA_KERNEL void name(LEVADA_BUFFER(float, out), float factor, int rounds) {                                       \
    LEVADA_OPEN(float, out);                                                                                           \
    type by = factor, one = 1, a = (type)LEVADA_THREAD, b = a + 1, c = a + 2, d = a + 3;                               \
    for (int round = 0; round < rounds; round++) {                                                                     \
      FOUR(FOUR(FOUR(a = fused(a, by, one); b = fused(b, by, one); c = fused(c, by, one); d = fused(d, by, one);)))    \
    }                                                                                                                  \
    out[LEVADA_BLOCK * LEVADA_THREADS + LEVADA_THREAD] = (float)(a + b + c + d);                                       \
  }
DEFINE_CHAINS(float, peak_float32, fmaf)
#ifdef LEVADA_DOUBLES
DEFINE_CHAINS(double, peak_float64, fma)
#endif
