#include "workloads/convert/images/samples.h"

#include "engine/base/error.h"
#include "engine/base/random.h"
#include "engine/base/sizes.h"
#include "workloads/convert/images/fits_file.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static uint64_t draw(levada_random *random) { return random_bits(random->key, random->position++); }
static int draw_below(levada_random *random, int count) { return (int)random_below(draw(random), count); }

// Random words, with only the bits of `mask`.
static levada_status write_noise(output *out, uint64_t size_bytes, uint64_t mask, uint64_t seed, levada_error *error) {
  levada_random random = levada_random_start(seed, 0);
  uint64_t words[1024];
  for (uint64_t done = 0; done < size_bytes; done += sizeof words) {
    for (size_t i = 0; i < COUNT_OF(words); i++) words[i] = draw(&random) & mask;
    TRY(output_write(out, words, size_min(sizeof words, size_bytes - done), error));
  }
  return LEVADA_OK;
}

// Images of MNIST's shape.
levada_status sample_idx(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error) {
  const uint32_t side = 28, count = (uint32_t)size_max(size_bytes / (side * side), 1);
  const uint32_t header[] = {htobe32(0x0803), htobe32(count), htobe32(side), htobe32(side)};
  TRY(output_write(out, header, sizeof header, error));
  return write_noise(out, (uint64_t)count * side * side, UINT64_MAX, seed, error);
}

// One square frame of a 12-bit camera, stored in 16 bits and scaled.
levada_status sample_fits(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error) {
  const uint64_t side = size_max((size_t)sqrt((double)size_bytes / 2), 1), data_bytes = 2 * side * side;
  char number[24], block[FITS_BLOCK_BYTES + 1];
  snprintf(number, sizeof number, "%" PRIu64, side);
  const char *const cards[][2] = {{"SIMPLE", "T"},    {"BITPIX", "16"},   {"NAXIS", "2"},     {"NAXIS1", number},
                                  {"NAXIS2", number}, {"BSCALE", "0.37"}, {"BZERO", "1500.0"}};
  size_t used = 0;
  for (size_t i = 0; i < COUNT_OF(cards); i++)
    used += snprintf(block + used, sizeof block - used, "%-8s= %20s%50s", cards[i][0], cards[i][1], "");
  snprintf(block + used, sizeof block - used, "%-*s", (int)(FITS_BLOCK_BYTES - used), "END");
  TRY(output_write(out, block, FITS_BLOCK_BYTES, error));
  TRY(write_noise(out, data_bytes, htobe64(0x0FFF0FFF0FFF0FFF), seed, error));
  return write_noise(out, round_up(data_bytes, FITS_BLOCK_BYTES) - data_bytes, 0, seed, error);
}

// Each row has one run of ink.
levada_status sample_optdigits(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error) {
  levada_random random = levada_random_start(seed, 0);
  char rows[32][33];
  do {
    for (size_t y = 0; y < COUNT_OF(rows); y++) {
      const int start = 4 + draw_below(&random, 12), length = 3 + draw_below(&random, 12);
      for (int x = 0; x < 32; x++) rows[y][x] = x >= start && x < start + length ? '1' : '0';
      rows[y][32] = '\n';
    }
    const char label[] = {' ', (char)('0' + draw_below(&random, 10)), '\n'};
    TRY(output_write(out, rows, sizeof rows, error));
    TRY(output_write(out, label, sizeof label, error));
  } while (output_offset(out) + sizeof rows / 2 < size_bytes);
  return LEVADA_OK;
}

// A pen that wanders in a box of 500 x 500, as in pendigits.
static levada_status write_stroke(output *out, levada_random *random, levada_error *error) {
  int places[2], speeds[2] = {0, 0};
  for (int axis = 0; axis < 2; axis++) places[axis] = 150 + draw_below(random, 200);
  TRY(output_write(out, ".PEN_DOWN\n", strlen(".PEN_DOWN\n"), error));
  for (int points = 15 + draw_below(random, 35); points > 0; points--) {
    char point[] = " 000  000\n";
    for (int axis = 0; axis < 2; axis++) {
      speeds[axis] += draw_below(random, 7) - 3 - speeds[axis] / 8;
      if (places[axis] + speeds[axis] < 100 || places[axis] + speeds[axis] >= 500) speeds[axis] = -speeds[axis];
      places[axis] += speeds[axis];
      for (int digit = 3, rest = places[axis]; digit > 0; digit--, rest /= 10) point[5 * axis + digit] += rest % 10;
    }
    TRY(output_write(out, point, strlen(point), error));
  }
  return output_write(out, ".PEN_UP\n.DT 100\n", strlen(".PEN_UP\n.DT 100\n"), error);
}

levada_status sample_unipen(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error) {
  levada_random random = levada_random_start(seed, 0);
  uint64_t strokes = 0;
  do {
    const uint64_t last = strokes + (draw_below(&random, 5) == 0);
    char segment[96];
    const int length = snprintf(segment, sizeof segment, ".SEGMENT DIGIT %" PRIu64 "-%" PRIu64 " ? \"%d\"\n", strokes,
                                last, draw_below(&random, 10));
    TRY(output_write(out, segment, length, error));
    for (; strokes <= last; strokes++) TRY(write_stroke(out, &random, error));
  } while (output_offset(out) < size_bytes);
  return LEVADA_OK;
}
