#include "workloads/rl/gym/screen.h"

#include "engine/base/sizes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// For each pixel of the picture along one axis, the first of the frame's that it covers and its share of each.
typedef struct coverage {
  size_t taps;
  size_t *firsts;
  float *shares; // [side][taps]
} coverage;

struct gym_screen {
  size_t height, width, side;
  coverage down, across;
  uint8_t *frame, *picture; // The ones before.
  bool *changed;            // [height]
  float *grey;              // [width]
  float *narrow;            // [height][side]: the frame, shrunk only across.
  float *sums;              // [side]
};

static bool cover(coverage *axis, size_t length, size_t side) {
  axis->taps = size_min(divide_up(length, side) + 1, length);
  axis->firsts = calloc(side, sizeof *axis->firsts);
  axis->shares = calloc(side * axis->taps, sizeof *axis->shares);
  if (!axis->firsts || !axis->shares) return false;
  for (size_t i = 0; i < side; i++) { // In these units a pixel of the frame is `side` long, and one of ours `length`.
    size_t first = axis->firsts[i] = size_min(i * length / side, length - axis->taps);
    for (size_t tap = 0; tap < axis->taps; tap++) {
      size_t begin = size_max((first + tap) * side, i * length),
             end = size_min((first + tap + 1) * side, (i + 1) * length);
      if (end > begin) axis->shares[i * axis->taps + tap] = (float)((double)(end - begin) / (double)length);
    }
  }
  return true;
}

gym_screen *gym_screen_create(size_t height, size_t width, size_t side) {
  gym_screen *screen = malloc(sizeof *screen);
  if (!screen) return NULL;
  *screen = (gym_screen){height,
                         width,
                         side,
                         .frame = calloc(height * width, 3),
                         .picture = calloc(side, side),
                         .changed = calloc(height, sizeof(bool)),
                         .grey = calloc(width, sizeof(float)),
                         .narrow = calloc(height * side, sizeof(float)),
                         .sums = calloc(side, sizeof(float))};
  if (screen->frame && screen->picture && screen->changed && screen->grey && screen->narrow && screen->sums &&
      cover(&screen->down, height, side) && cover(&screen->across, width, side))
    return screen;
  gym_screen_destroy(screen);
  return NULL;
}

void gym_screen_destroy(gym_screen *screen) {
  if (!screen) return;
  void *blocks[] = {screen->down.firsts,
                    screen->down.shares,
                    screen->across.firsts,
                    screen->across.shares,
                    screen->frame,
                    screen->changed,
                    screen->grey,
                    screen->narrow,
                    screen->sums,
                    screen->picture,
                    screen};
  for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) free(blocks[i]);
}

// The weights of the colours are those of ITU-R BT.601, in 15 bits.
static void narrow_row(const gym_screen *screen, const uint8_t *colours, float *out_row) {
  float *grey = screen->grey;
  for (size_t x = 0; x < screen->width; x++, colours += 3)
    grey[x] = (float)(int)((9798U * colours[0] + 19235U * colours[1] + 3735U * colours[2] + 16384) >> 15);
  const coverage *across = &screen->across;
  for (size_t x = 0; x < screen->side; x++) {
    float sum = 0;
    for (size_t tap = 0; tap < across->taps; tap++)
      sum += grey[across->firsts[x] + tap] * across->shares[x * across->taps + tap];
    out_row[x] = sum;
  }
}

static void blend_rows(const gym_screen *screen, size_t y, uint8_t *out_row) {
  size_t side = screen->side, taps = screen->down.taps, first = screen->down.firsts[y];
  if (!memchr(screen->changed + first, true, taps)) return;
  float *sums = memset(screen->sums, 0, side * sizeof(float));
  for (size_t tap = 0; tap < taps; tap++) {
    const float share = screen->down.shares[y * taps + tap], *row = screen->narrow + (first + tap) * side;
    for (size_t x = 0; x < side; x++) sums[x] += share * row[x];
  }
  for (size_t x = 0; x < side; x++) out_row[x] = (uint8_t)lrintf(sums[x]);
}

void gym_screen_shrink(gym_screen *screen, const uint8_t *frame, uint8_t *out_picture) {
  size_t row_bytes = 3 * screen->width;
  for (size_t y = 0; y < screen->height; y++, frame += row_bytes) {
    uint8_t *before = screen->frame + y * row_bytes;
    screen->changed[y] = memcmp(before, frame, row_bytes) != 0;
    if (screen->changed[y]) narrow_row(screen, memcpy(before, frame, row_bytes), screen->narrow + y * screen->side);
  }
  for (size_t y = 0; y < screen->side; y++) blend_rows(screen, y, screen->picture + y * screen->side);
  memcpy(out_picture, screen->picture, screen->side * screen->side);
}
