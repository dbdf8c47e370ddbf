// Connected components of rows of bits, on the CPU.
//
// Each frame is cut into strips of rows. A run of ones takes the label of the first run that it touches in the row
// above, or else a fresh one, and its further contacts join labels in a union-find forest. Labels rise in row order and
// the least is the root, so the roots are in the order of the components' first pixels. Runs keep no labels: the last
// pass finds them again in the same way, from the components' numbers.
#ifndef LEVADA_SCIENCE_FOREST_H
#define LEVADA_SCIENCE_FOREST_H

#include "workloads/science/label/band.h"

#include <levada/actor.h>

// An entry of `parents` with this bit holds a component's number, and no longer a label.
#define FOREST_NUMBERED 0x80000000U

// Vector code may read and write so many labels beyond either end of a row's.
enum { FOREST_SLACK = 32 };

typedef struct forest_strip {
  size_t first_row, rows; // Counted through all the frames.
  uint32_t first, end;    // Its labels.
  uint32_t roots;         // How many of them are roots,
  uint32_t roots_before;  // and how many roots its frame has before them.
  uint32_t *labels[2];    // Of the runs of its even and odd rows.
} forest_strip;

typedef struct forest {
  size_t height, width, words; // `words` in a row of bits.
  size_t frame_strips;
  bool diagonal;
  const struct forest_code *code;
  forest_strip *strips;
  uint32_t *parents; // Label 0 belongs to no run.
  uint32_t *row_labels;
} forest;

// Passes over one strip. Their arrays start at the first frame's first row.
typedef struct forest_code {
  // Components that have a pixel in `marks`, which may be null, are joined to label 0 and so get the number 0.
  void (*link)(const forest *self, forest_strip *strip, const uint64_t *bits, const uint64_t *marks);
  // Joins a linked strip to the one before it. Only one thread may do so in a frame.
  void (*stitch)(const forest *self, forest_strip *strip, const uint64_t *bits);
  // After forest_number, either of these: writes each pixel's number, or the bits of the marked components.
  void (*paint)(const forest *self, const forest_strip *strip, const uint64_t *bits, int32_t *numbers);
  void (*choose)(const forest *self, const forest_strip *strip, const uint64_t *bits, uint64_t *chosen);
} forest_code;
SIMD_DECLARE(forest_code, forest_code);

// Refuses frames that have too many pixels for 32-bit labels.
levada_status forest_check(const char *origin, size_t height, size_t width, levada_error *error);

// For up to `frames` frames, none of them empty. Memory that a picture does not need is never touched.
levada_status forest_init(forest *self, size_t frames, size_t height, size_t width, bool diagonal, cpu_isa isa,
                          levada_error *error);
void forest_deinit(forest *self);

// Once every strip of the first `frames` frames is linked: numbers each frame's components from 1, and counts them all.
uint64_t forest_number(forest *self, levada_actor *actor, size_t frames, const uint64_t *bits);

#endif
