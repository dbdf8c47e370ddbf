// What every transform's kernel starts from. A block converts one chunk, and a launch has many:
//
//   LEVADA_KERNEL_OF(CHUNK_THREADS) void transform(CHUNK_PARAMETERS) {
//     LEVADA_SHARED levada_u32 sums[CHUNK_SCAN_ROOM];
//     CHUNK_OPEN(my_constants);
//     ...
//     if (LEVADA_THREAD == 0) *out_size = ...;
//   }
//
// CHUNK_OPEN declares `constants`, `in`, `in_size`, `out` and `out_size`. Both `in` and `out` are aligned to 8 bytes.
// An empty chunk must give an empty one.
#define CHUNK_THREADS 256
#define CHUNK_SCAN_ROOM (CHUNK_THREADS + 16)

#define CHUNK_PARAMETERS                                                                                               \
  LEVADA_BUFFER(const levada_u8, settled), LEVADA_BUFFER(const levada_u8, inputs), LEVADA_BUFFER(levada_u8, outputs),  \
      levada_u64 in_stride, levada_u64 out_stride

#define CHUNK_OPEN(type)                                                                                               \
  LEVADA_OPEN(const levada_u8, settled);                                                                               \
  LEVADA_OPEN(const levada_u8, inputs);                                                                                \
  LEVADA_OPEN(levada_u8, outputs);                                                                                     \
  LEVADA_GLOBAL const type *constants = (LEVADA_GLOBAL const type *)settled;                                           \
  LEVADA_GLOBAL const levada_u8 *in = inputs + LEVADA_BLOCK * in_stride + 8;                                           \
  LEVADA_GLOBAL levada_u8 *out = outputs + LEVADA_BLOCK * out_stride + 8;                                              \
  const levada_u32 in_size = (levada_u32)((LEVADA_GLOBAL const levada_u64 *)in)[-1];                                   \
  LEVADA_GLOBAL levada_u64 *out_size = (LEVADA_GLOBAL levada_u64 *)out - 1;                                            \
  (void)constants

// The sum of `value` over the threads before this one, with that over all in `*out_total`. Every thread of the block
// must call it. `sums` is free again when it returns.
LEVADA_FUNCTION levada_u32 chunk_scan(LEVADA_LOCAL levada_u32 *sums, levada_u32 value, levada_u32 *out_total) {
  const int thread = LEVADA_THREAD;
#ifdef LEVADA_CUDA
  const int width = 32;
  levada_u32 running = value;
  for (int step = 1; step < width; step *= 2) {
    levada_u32 other = __shfl_up_sync(~0U, running, step);
    if (thread % width >= step) running += other;
  }
  if (thread % width == width - 1) sums[CHUNK_THREADS + thread / width] = running;
  levada_u32 before = running - value;
  LEVADA_BARRIER();
#else
  const int width = 16;
  sums[thread] = value;
  LEVADA_BARRIER();
  levada_u32 before = 0;
  for (int other = thread - thread % width; other < thread; other++) before += sums[other];
  if (thread % width == width - 1) sums[CHUNK_THREADS + thread / width] = before + value;
  LEVADA_BARRIER();
#endif
  levada_u32 total = 0;
  for (int group = 0; group < CHUNK_THREADS / width; group++) {
    if (group == thread / width) before += total;
    total += sums[CHUNK_THREADS + group];
  }
  LEVADA_BARRIER();
  *out_total = total;
  return before;
}
