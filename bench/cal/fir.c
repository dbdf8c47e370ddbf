// Filtered.xdf in plain C. Usage: fir shift|blocks COUNT. TAP_VALUES is the list of examples/cal/fir/Fir.cal.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TAPS = 64, BLOCK = 4096 };

typedef struct checksum {
  uint32_t taken, sum, sum_of_sums;
} checksum;

static const int16_t taps[TAPS] = {TAP_VALUES};

static int16_t make_noise(uint32_t *seed) {
  *seed = *seed * 1664525 + 1013904223;
  return (int16_t)(*seed >> 16);
}

static void add_to(checksum *self, int16_t sample) {
  self->sum += (uint32_t)sample;
  self->sum_of_sums += self->sum;
  if (!(++self->taken & 0xfffff)) printf("%u\n", self->sum_of_sums);
}

static int16_t clip(int x) { return (int16_t)(x < INT16_MIN ? INT16_MIN : x > INT16_MAX ? INT16_MAX : x); }

// As the actor is written.
static void filter_by_shifting(long long count) {
  int16_t window[TAPS] = {0};
  uint32_t seed = 1;
  checksum check = {0};
  for (long long n = 0; n < count; n++) {
    int sum = 0;
    memmove(window + 1, window, (TAPS - 1) * sizeof *window);
    window[0] = make_noise(&seed);
    for (int i = 0; i < TAPS; i++) sum += taps[i] * window[i];
    add_to(&check, clip(sum >> 15));
  }
}

// As one would write it for speed. `count` is a multiple of BLOCK.
static void filter_blocks(long long count) {
  static int16_t in[TAPS - 1 + BLOCK], out[BLOCK];
  int16_t reversed[TAPS];
  uint32_t seed = 1;
  checksum check = {0};
  for (int i = 0; i < TAPS; i++) reversed[i] = taps[TAPS - 1 - i];
  for (; count > 0; count -= BLOCK) {
    for (int n = 0; n < BLOCK; n++) in[TAPS - 1 + n] = make_noise(&seed);
    for (int n = 0; n < BLOCK; n++) {
      int sum = 0;
      for (int i = 0; i < TAPS; i++) sum += reversed[i] * in[n + i];
      out[n] = clip(sum >> 15);
    }
    for (int n = 0; n < BLOCK; n++) add_to(&check, out[n]);
    memcpy(in, in + BLOCK, (TAPS - 1) * sizeof *in);
  }
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  (strcmp(argv[1], "shift") == 0 ? filter_by_shifting : filter_blocks)(strtoll(argv[2], NULL, 10));
  return 0;
}
