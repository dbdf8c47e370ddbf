// What the threads of a block do together. Each function uses shuffles where the queue has them, and shared memory
// otherwise, and gives the same bits either way.
//
// Every thread of the block must make each call, and a block has a power of two of threads, from 32 to 1024. `scratch`
// is a shared array with an element for each thread, which is free again on return. A warp is 32 threads in a row.

#if defined(LEVADA_DOUBLES) && !defined(LEVADA_CUDA)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define LEVADA_WARP 32
#define LEVADA_LANE (LEVADA_THREAD & 31)

#ifdef LEVADA_CUDA
#define levada_count_ones(bits) __popc(bits)
#define levada_leading_zeros(bits) __clz(bits)
#define levada_float_bits(value) __float_as_uint(value)
#define levada_bits_float(bits) __uint_as_float(bits)
#define LEVADA_RESTRICT __restrict__
#else
#define levada_count_ones(bits) ((int)popcount((uint)(bits)))
#define levada_leading_zeros(bits) ((int)clz((uint)(bits)))
#define levada_float_bits(value) as_uint(value)
#define levada_bits_float(bits) as_float(bits)
#define LEVADA_RESTRICT restrict
#endif

// On 32-bit integers in a buffer or a shared array. Each gives the old value. A kernel needs a way without them too.
#if defined(LEVADA_ATOMICS) && defined(LEVADA_CUDA)
#define levada_atomic_add atomicAdd
#define levada_atomic_min atomicMin
#define levada_atomic_max atomicMax
#define levada_atomic_or atomicOr
#elif defined(LEVADA_ATOMICS)
#define levada_atomic_add atomic_add
#define levada_atomic_min atomic_min
#define levada_atomic_max atomic_max
#define levada_atomic_or atomic_or
#endif

// For the types float, u32 and, where there are any, double:
//   levada_shuffle_NAME(value, lane, scratch)   the value of that lane of the caller's warp
//   levada_warp_sum_NAME(value, scratch)        the sum over the caller's warp
//   levada_block_sum_NAME(value, scratch)       the sum over the block
#ifdef LEVADA_SHUFFLES
#define LEVADA_DEFINE_WARP(type, name)                                                                                 \
  LEVADA_FUNCTION type levada_shuffle_##name(type value, int lane, LEVADA_LOCAL type *scratch) {                       \
    return __shfl_sync(0xffffffffU, value, lane);                                                                      \
  }                                                                                                                    \
  LEVADA_FUNCTION type levada_warp_sum_##name(type value, LEVADA_LOCAL type *scratch) {                                \
    for (int gap = 16; gap; gap /= 2) value += __shfl_xor_sync(0xffffffffU, value, gap);                               \
    return value;                                                                                                      \
  }
#else
#define LEVADA_DEFINE_WARP(type, name)                                                                                 \
  LEVADA_FUNCTION type levada_shuffle_##name(type value, int lane, LEVADA_LOCAL type *scratch) {                       \
    scratch[LEVADA_THREAD] = value;                                                                                    \
    LEVADA_BARRIER();                                                                                                  \
    value = scratch[(LEVADA_THREAD & ~31) + (lane & 31)];                                                              \
    LEVADA_BARRIER();                                                                                                  \
    return value;                                                                                                      \
  }                                                                                                                    \
  LEVADA_FUNCTION type levada_warp_sum_##name(type value, LEVADA_LOCAL type *scratch) {                                \
    LEVADA_LOCAL type *own = scratch + LEVADA_THREAD;                                                                  \
    *own = value;                                                                                                      \
    LEVADA_BARRIER();                                                                                                  \
    if (LEVADA_LANE < 4)                                                                                               \
      *own = ((own[0] + own[16]) + (own[8] + own[24])) + ((own[4] + own[20]) + (own[12] + own[28]));                   \
    LEVADA_BARRIER();                                                                                                  \
    own -= LEVADA_LANE;                                                                                                \
    value = (own[0] + own[2]) + (own[1] + own[3]);                                                                     \
    LEVADA_BARRIER();                                                                                                  \
    return value;                                                                                                      \
  }
#endif

#define LEVADA_DEFINE_SUMS(type, name)                                                                                 \
  LEVADA_DEFINE_WARP(type, name)                                                                                       \
  LEVADA_FUNCTION type levada_block_sum_##name(type value, LEVADA_LOCAL type *scratch) {                               \
    value = levada_warp_sum_##name(value, scratch);                                                                    \
    if (LEVADA_LANE == 0) scratch[LEVADA_THREAD / 32] = value;                                                         \
    LEVADA_BARRIER();                                                                                                  \
    value = scratch[0];                                                                                                \
    for (int warp = 1; warp < LEVADA_THREADS / 32; warp++) value += scratch[warp];                                     \
    LEVADA_BARRIER();                                                                                                  \
    return value;                                                                                                      \
  }

LEVADA_DEFINE_SUMS(float, float)
LEVADA_DEFINE_SUMS(levada_u32, u32)
#ifdef LEVADA_DOUBLES
LEVADA_DEFINE_SUMS(double, double)
#endif

// A bit for each lane of the caller's warp that votes yes.
LEVADA_FUNCTION levada_u32 levada_ballot(bool yes, LEVADA_LOCAL levada_u32 *scratch) {
#ifdef LEVADA_SHUFFLES
  return __ballot_sync(0xffffffffU, yes);
#else
  return levada_warp_sum_u32((levada_u32)yes << LEVADA_LANE, scratch);
#endif
}

// The sum over the threads before the caller. `*total` gets that over all.
LEVADA_FUNCTION levada_u32 levada_block_scan(levada_u32 value, levada_u32 *total, LEVADA_LOCAL levada_u32 *scratch) {
  levada_u32 through = value, before = 0;
#ifdef LEVADA_SHUFFLES
  for (int gap = 1; gap < 32; gap *= 2) {
    levada_u32 other = __shfl_up_sync(0xffffffffU, through, gap);
    if (LEVADA_LANE >= gap) through += other;
  }
  if (LEVADA_LANE == 31) scratch[LEVADA_THREAD] = through;
  LEVADA_BARRIER();
#else
  scratch[LEVADA_THREAD] = value;
  LEVADA_BARRIER();
  if (LEVADA_LANE == 0)
    for (int i = LEVADA_THREAD + 1; i < LEVADA_THREAD + 32; i++) scratch[i] += scratch[i - 1];
  LEVADA_BARRIER();
  through = scratch[LEVADA_THREAD];
#endif
  *total = 0;
  for (int last = 31; last < LEVADA_THREADS; last += 32) {
    if (last < LEVADA_THREAD) before += scratch[last];
    *total += scratch[last];
  }
  LEVADA_BARRIER();
  return before + through - value;
}
