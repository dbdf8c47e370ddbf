// Closes the gaps that threads leave when guards decide how much each sends. `counts` has a row for each output, of
// `threads` cells and one more.

// A block for each row turns its counts into the places where the threads' tokens belong, and reports the sum.
LEVADA_KERNEL_OF(256) void scan(LEVADA_BUFFER(int, counts), LEVADA_BUFFER(cal_i64, sums), int threads) {
  LEVADA_OPEN(int, counts);
  LEVADA_OPEN(cal_i64, sums);
  LEVADA_SHARED int parts[256];
  LEVADA_GLOBAL int *row = counts + LEVADA_BLOCK * (threads + 1);
  int each = (threads + 255) / 256, first = LEVADA_THREAD * each, last = cal_least(first + each, threads), sum = 0;
  for (int i = first; i < last; i++) sum += row[i];
  parts[LEVADA_THREAD] = sum;
  LEVADA_BARRIER();
  sum = 0;
  for (int i = 0; i < LEVADA_THREAD; i++) sum += parts[i];
  for (int i = first; i < last; i++) {
    int own = row[i];
    row[i] = sum;
    sum += own;
  }
  if (LEVADA_THREAD == 255) sums[LEVADA_BLOCK] = row[threads] = sum;
}

#define CAL_MOVE(T) ((LEVADA_GLOBAL T *)to)[place] = ((LEVADA_GLOBAL const T *)from)[i]

// Each thread of the slices had room for `stride` tokens.
LEVADA_KERNEL void compact(LEVADA_BUFFER(const int, row), LEVADA_BUFFER(const char, from), LEVADA_BUFFER(char, to),
                           int threads, int stride, int token_bytes) {
  LEVADA_OPEN(const int, row);
  LEVADA_OPEN(const char, from);
  LEVADA_OPEN(char, to);
  LEVADA_FOR_EACH (i, (cal_u64)threads * (cal_u64)stride) {
    int thread = (int)((cal_u32)i / (cal_u32)stride), place = row[thread] + (int)((cal_u32)i % (cal_u32)stride);
    if (place >= row[thread + 1]) continue;
    if (token_bytes == 1) CAL_MOVE(cal_u8);
    if (token_bytes == 2) CAL_MOVE(cal_u16);
    if (token_bytes == 4) CAL_MOVE(cal_u32);
    if (token_bytes == 8) CAL_MOVE(cal_u64);
  }
}
