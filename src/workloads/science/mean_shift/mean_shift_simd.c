// One object in one frame, on one core. The compiler vectorises all but the two loops that look a pixel's cell up.
#include "workloads/science/mean_shift/mean_shift.h"
#include "workloads/science/simd.h"

#include <math.h>

enum { CHUNK = SIMD_BYTES < 32 ? 16 : 32, ROWS_AHEAD = 16 };

static inline void bin_pixels(const uint8_t *restrict from, uint16_t *restrict to, int count, int channels,
                              uint16_t bins) {
  if (channels == 1) {
    for (int i = 0; i < count; i++) to[i] = (uint16_t)shift_bin(from[i], bins);
    return;
  }
  for (int i = 0; i < count; i++, from += 3)
    to[i] = (uint16_t)((shift_bin(from[0], bins) * bins + shift_bin(from[1], bins)) * bins + shift_bin(from[2], bins));
}

// In whole chunks, of which the last overlaps the one before, so that no pixels are left for scalar code.
static void bin_row(const uint8_t *from, uint16_t *to, int count, int channels, uint16_t bins) {
  if (count < CHUNK) {
    bin_pixels(from, to, count, channels, bins);
    return;
  }
  for (int i = 0; i < count; i += CHUNK) {
    int first = i < count - CHUNK ? i : count - CHUNK;
    bin_pixels(from + first * channels, to + first, CHUNK, channels, bins);
  }
}

static void bin_patch(const shift_problem *problem, const uint8_t *frame, shift_box box, shift_scratch *scratch) {
  shift_patch patch = scratch->patch = shift_patch_about(box, problem->width, problem->height);
  size_t pitch = (size_t)problem->width * problem->channels;
  const uint8_t *from = frame + patch.top * pitch + (size_t)patch.left * problem->channels;
  int row_bytes = patch.columns * problem->channels;
  // The rows are short and far apart, which the processor does not foresee.
  for (int row = -ROWS_AHEAD; row < patch.rows; row++) {
    for (int byte = 0; row + ROWS_AHEAD < patch.rows && byte < row_bytes + 63; byte += 64)
      __builtin_prefetch(from + (row + ROWS_AHEAD) * pitch + (byte < row_bytes ? byte : row_bytes - 1));
    if (row >= 0)
      bin_row(from + row * pitch, scratch->binned + row * patch.columns, patch.columns, problem->channels,
              (uint16_t)problem->bins);
  }
}

static const uint16_t *window_corner(shift_box box, const shift_scratch *scratch) {
  shift_patch patch = scratch->patch;
  return scratch->binned + (shift_first(box.y) - patch.top) * patch.columns + shift_first(box.x) - patch.left;
}

// The run of a row, from that of the row before. The squares fall as far as `middle`, and then rise.
static struct shift_run next_run(struct shift_run run, const int32_t *squares, int columns, int middle, int across) {
  while (run.first > 0 && shift_kernel(squares[run.first - 1] + across)) run.first--;
  while (run.first < middle && !shift_kernel(squares[run.first] + across)) run.first++;
  while (run.end < columns && shift_kernel(squares[run.end] + across)) run.end++;
  while (run.end > middle && !shift_kernel(squares[run.end - 1] + across)) run.end--;
  return run;
}

// Adds the window to the histogram, and notes its runs.
static void count_window(shift_box box, shift_scratch *scratch) {
  int left = shift_first(box.x), columns = shift_end(box.x) - left;
  int top = shift_first(box.y), rows = shift_end(box.y) - top;
  int middle = (box.x.start + box.x.size / 2) / SHIFT_SUBPIXELS - left;
  for (int i = 0; i < columns; i++) scratch->squares[i] = shift_square(box.x, left + i);
  const uint16_t *cells = window_corner(box, scratch);
  struct shift_run run = {middle, middle};
  for (int row = 0; row < rows; row++, cells += scratch->patch.columns) {
    int across = shift_square(box.y, top + row);
    run = scratch->runs[row] = next_run(run, scratch->squares, columns, middle, across);
    // As shift_kernel, for the pixels of the run.
    for (int i = 0; i < columns; i += FLOAT_LANES)
      ints_store(scratch->kernel + i, ((1 << 24) - across - ints_load(scratch->squares + i)) >> 16);
#pragma GCC unroll 4
    for (int i = run.first; i < run.end; i++) scratch->counts[cells[i]] += (uint32_t)scratch->kernel[i];
  }
}

// In double precision the quotient and the root are near enough for the floor to be exact.
static void weigh_colours(const shift_target *target, shift_scratch *scratch) {
  int32_t *restrict listed = scratch->listed;
  const int32_t *restrict first_counts = target->counts;
  for (size_t i = 0; i < target->colours; i++) listed[i] = (int32_t)scratch->counts[target->cells[i]];
  for (size_t i = 0; i < target->colours; i++)
    listed[i] = (int32_t)(1024 * sqrt((double)first_counts[i] / (listed[i] + !listed[i])));
  for (size_t i = 0; i < target->colours; i++) scratch->weights[target->cells[i]] = (uint32_t)listed[i];
}

static shift_moments sum_window(shift_box box, const shift_scratch *scratch) {
  int left = shift_first(box.x), top = shift_first(box.y), rows = shift_end(box.y) - top;
  const uint16_t *cells = window_corner(box, scratch);
  shift_moments moments = {0};
  for (int row = 0; row < rows; row++, cells += scratch->patch.columns) {
    struct shift_run run = scratch->runs[row];
    // The sum of the running totals counts each weight once for every pixel from its own to the run's end.
    int64_t total = 0, totals = 0;
#pragma GCC unroll 4
    for (int i = run.first; i < run.end; i++) {
      total += scratch->weights[cells[i]];
      totals += total;
    }
    moments.total += total;
    moments.x += total * shift_offset(box.x, left + run.end) - totals * 2 * SHIFT_SUBPIXELS;
    moments.y += total * shift_offset(box.y, top + row);
  }
  return moments;
}

static void learn(const shift_problem *problem, const uint8_t *frame, shift_target *target, shift_scratch *scratch) {
  bin_patch(problem, frame, target->box, scratch);
  memset(scratch->counts, 0, problem->cells * sizeof *scratch->counts);
  count_window(target->box, scratch);
  target->colours = 0;
  for (size_t cell = 0; cell < problem->cells; cell++) {
    if (!scratch->counts[cell]) continue;
    target->cells[target->colours] = (uint16_t)cell;
    target->counts[target->colours++] = (int32_t)scratch->counts[cell];
  }
}

static void follow(const shift_problem *problem, const uint8_t *frame, shift_target *target, shift_scratch *scratch) {
  int last[2] = {0, 0};
  for (int i = 0; i < problem->iterations; i++) {
    if (!i || !shift_patch_holds(scratch->patch, target->box)) bin_patch(problem, frame, target->box, scratch);
    // The other cells are never read.
    for (size_t j = 0; j < target->colours; j++) scratch->counts[target->cells[j]] = 0;
    count_window(target->box, scratch);
    weigh_colours(target, scratch);
    if (!shift_advance(&target->box, last, sum_window(target->box, scratch), problem->width, problem->height)) break;
  }
  for (size_t j = 0; j < target->colours; j++) scratch->weights[target->cells[j]] = 0;
}

const shift_routines SIMD_NAME(shift_routines) = {learn, follow};
