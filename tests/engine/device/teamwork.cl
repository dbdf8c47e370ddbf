// Kernels for test_conformance_features.c. They follow collective.cl.
enum { MOST_THREADS = 1024 };

// Gives three results for each value: that of lane `5 * LEVADA_LANE + 3`, and the sums over the warp and the block.
#define DEFINE_SUMS(type, name)                                                                                        \
  LEVADA_KERNEL void sums_##name(LEVADA_BUFFER(type, out), LEVADA_BUFFER(const type, in)) {                            \
    LEVADA_OPEN(type, out);                                                                                            \
    LEVADA_OPEN(const type, in);                                                                                       \
    LEVADA_SHARED type scratch[MOST_THREADS];                                                                          \
    int i = LEVADA_BLOCK * LEVADA_THREADS + LEVADA_THREAD;                                                             \
    out[3 * i] = levada_shuffle_##name(in[i], (5 * LEVADA_LANE + 3) & 31, scratch);                                    \
    out[3 * i + 1] = levada_warp_sum_##name(in[i], scratch);                                                           \
    out[3 * i + 2] = levada_block_sum_##name(in[i], scratch);                                                          \
  }
DEFINE_SUMS(float, float)
DEFINE_SUMS(levada_u32, u32)
#ifdef LEVADA_DOUBLES
DEFINE_SUMS(double, double)
#endif

LEVADA_KERNEL void votes(LEVADA_BUFFER(levada_u32, out), LEVADA_BUFFER(const levada_u32, in)) {
  LEVADA_OPEN(levada_u32, out);
  LEVADA_OPEN(const levada_u32, in);
  LEVADA_SHARED levada_u32 scratch[MOST_THREADS];
  int i = LEVADA_BLOCK * LEVADA_THREADS + LEVADA_THREAD;
  levada_u32 value = in[i], total = 0;
  out[6 * i] = levada_ballot(value >> 9 & 1, scratch);
  out[6 * i + 1] = levada_block_scan(value, &total, scratch);
  out[6 * i + 2] = total;
  out[6 * i + 3] = (levada_u32)levada_count_ones(value);
  out[6 * i + 4] = (levada_u32)levada_leading_zeros(value >> LEVADA_LANE);
  out[6 * i + 5] = levada_float_bits(-levada_bits_float(0x3f000000U | value >> 9));
}

// The sum, least, largest and union of the values, then the macros that are defined, and then a ticket for each thread.
LEVADA_KERNEL void tally(LEVADA_BUFFER(levada_u32, out), LEVADA_BUFFER(const levada_u32, in)) {
  LEVADA_OPEN(levada_u32, out);
  LEVADA_OPEN(const levada_u32, in);
  int i = LEVADA_BLOCK * LEVADA_THREADS + LEVADA_THREAD;
  levada_u32 macros = 0;
#ifdef LEVADA_SHUFFLES
  macros |= 1;
#endif
#ifdef LEVADA_ATOMICS
  macros |= 2;
  levada_atomic_add(out, in[i]);
  levada_atomic_min(out + 1, in[i]);
  levada_atomic_max(out + 2, in[i]);
  levada_atomic_or(out + 3, in[i] & in[i] >> 7 & 0xf0f0U);
  out[6 + i] = levada_atomic_add(out + 5, 1U);
#endif
#ifdef LEVADA_FAST_MATH
  macros |= 4;
#endif
  if (i == 0) out[4] = macros;
}

// One step of Collatz's sequence. The state is the number, the steps so far, and whether to go on.
LEVADA_KERNEL void collatz(LEVADA_BUFFER(levada_u32, state)) {
  LEVADA_OPEN(levada_u32, state);
  state[0] = state[0] & 1 ? 3 * state[0] + 1 : state[0] / 2;
  state[1]++;
  state[2] = (state[0] - 1) << 8;
}

// Says whether the compiler was allowed to give up precision.
LEVADA_KERNEL void precision(LEVADA_BUFFER(float, values)) {
  LEVADA_OPEN(float, values);
#ifdef LEVADA_CUDA
  values[1] = values[0] * 0.25f == 0.0f; // A denormal number is flushed.
#elif defined(__FAST_RELAXED_MATH__)
  values[1] = 1.0f;
#else
  values[1] = 0.0f;
#endif
}
