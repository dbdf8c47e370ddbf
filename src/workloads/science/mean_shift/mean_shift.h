// Mean-shift tracking of boxes through a video: what its parts share.
#ifndef LEVADA_SCIENCE_MEAN_SHIFT_H
#define LEVADA_SCIENCE_MEAN_SHIFT_H

#include "engine/base/portable.h"
#include "workloads/science/science.h"

#include "workloads/science/mean_shift/mean_shift_rules.cl"

typedef struct shift_problem {
  int width, height, channels, bins, iterations;
  size_t cells; // Of a histogram: `bins` to the power of `channels`.
  size_t frame_bytes, objects;
  shift_box *boxes;    // [objects], in the first frame.
  size_t patch_pixels; // The sum over the objects.
} shift_problem;

static inline size_t shift_patch_pixels(const shift_problem *problem, shift_box box) {
  return (size_t)shift_patch_length(box.x, problem->width) * (size_t)shift_patch_length(box.y, problem->height);
}

// An object on the CPU. Its first histogram is kept as a list of the cells that are not empty.
typedef struct shift_target {
  shift_box box;
  size_t colours;
  uint16_t *cells; // These two have room for `problem->cells`.
  int32_t *counts;
} shift_target;

// What one core works in.
typedef struct shift_scratch {
  uint32_t counts[SHIFT_MOST_CELLS];
  uint32_t weights[SHIFT_MOST_CELLS];                                  // Zeros between calls.
  int32_t listed[SHIFT_MOST_CELLS];                                    // A number for each colour of the target.
  int32_t squares[SHIFT_MOST_SIDE + 16], kernel[SHIFT_MOST_SIDE + 16]; // Along a row, in whole vectors.
  struct shift_run {
    int first, end;
  } runs[SHIFT_MOST_SIDE + 1]; // The columns of each row that are in the window.
  shift_patch patch;
  uint16_t binned[]; // The cell of each pixel of the patch.
} shift_scratch;

typedef struct shift_routines {
  // Takes the target's colours from its box in `frame`.
  void (*learn)(const shift_problem *problem, const uint8_t *frame, shift_target *target, shift_scratch *scratch);
  // Moves its box to where it is in `frame`.
  void (*follow)(const shift_problem *problem, const uint8_t *frame, shift_target *target, shift_scratch *scratch);
} shift_routines;

extern const science_variant mean_shift_on_cpu, mean_shift_on_accelerator;

levada_status mean_shift_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error);
levada_status mean_shift_judge(const science_task *task, const void *in, const void *out, double *out_error,
                               levada_error *error);

#endif
