#include "workloads/science/label/forest.h"

#include "engine/base/error.h"

#include <stdlib.h>

// Strips are stitched one after another, so they are few and tall.
enum { STRIP_LEAST_ROWS = 64, STRIP_LEAST_PIXELS = 1 << 16, MOST_STRIPS = 64 };

levada_status forest_check(const char *origin, size_t height, size_t width, levada_error *error) {
  // A checkerboard needs a label for every other pixel, and an accelerator has 16 for each 32 pixels of a row.
  size_t words = (width + 31) / 32;
  if (!words || height < ((size_t)1 << 26) / words) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "%s has %zu x %zu pixels: expected fewer than 2^31, with the width rounded up to a multiple of 32",
                     origin, height, width);
}

levada_status forest_init(forest *self, size_t frames, size_t height, size_t width, bool diagonal, cpu_isa isa,
                          levada_error *error) {
  size_t rows = (height + MOST_STRIPS - 1) / MOST_STRIPS, row_runs = (width + 1) / 2;
  if (rows < STRIP_LEAST_ROWS) rows = STRIP_LEAST_ROWS;
  if (rows * width < STRIP_LEAST_PIXELS) rows = STRIP_LEAST_PIXELS / width;
  size_t frame_strips = (height + rows - 1) / rows, strips = frames * frame_strips, room = row_runs + 2 * FOREST_SLACK;
  *self = (forest){.height = height,
                   .width = width,
                   .words = bit_row_words(width),
                   .frame_strips = frame_strips,
                   .diagonal = diagonal,
                   .code = SIMD_PICK(forest_code, isa),
                   .strips = calloc(strips, sizeof *self->strips),
                   .parents = malloc((1 + frames * height * row_runs + strips * FOREST_SLACK) * sizeof(uint32_t)),
                   .row_labels = malloc(2 * strips * room * sizeof(uint32_t))};
  if (!self->strips || !self->parents || !self->row_labels) return fail_memory(error, "the labels of an image");
  for (size_t i = 0; i < strips; i++) {
    size_t y = i % frame_strips * rows, first_row = i / frame_strips * height + y;
    uint32_t *labels = self->row_labels + 2 * i * room + FOREST_SLACK;
    self->strips[i] = (forest_strip){.first_row = first_row,
                                     .rows = height - y < rows ? height - y : rows,
                                     .first = (uint32_t)(1 + first_row * row_runs + i * FOREST_SLACK),
                                     .labels = {labels, labels + room}};
  }
  self->parents[0] = 0;
  return LEVADA_OK;
}

void forest_deinit(forest *self) {
  free(self->strips);
  free(self->parents);
  free(self->row_labels);
}

static void stitch_frame(const forest *self, size_t frame, const uint64_t *bits) {
  forest_strip *strips = self->strips + frame * self->frame_strips;
  for (size_t i = 1; i < self->frame_strips; i++) self->code->stitch(self, strips + i, bits);
  for (size_t i = 1; i < self->frame_strips; i++)
    strips[i].roots_before = strips[i - 1].roots_before + strips[i - 1].roots;
}

// Leaves each label with its number, or with a label of an earlier strip, or with label 0.
static void number_strip(void *context, size_t index) {
  const forest *self = context;
  const forest_strip *strip = self->strips + index;
  uint32_t *parents = self->parents, number = FOREST_NUMBERED | strip->roots_before;
  for (uint32_t first = strip->first, end = strip->end, label = first; label < end; label++) {
    uint32_t parent = parents[label], root = parent == label;
    number += root;
    parents[label] = root ? number : parent;
    parents[label] = parents[parent < first ? label : parent];
  }
}

uint64_t forest_number(forest *self, levada_actor *actor, size_t frames, const uint64_t *bits) {
  for (size_t frame = 0; frame < frames; frame++) stitch_frame(self, frame, bits);
  levada_actor_parallel(actor, frames * self->frame_strips, number_strip, self);
  uint64_t count = 0;
  for (size_t i = 0; i < frames * self->frame_strips; i++) count += self->strips[i].roots;
  return count;
}
