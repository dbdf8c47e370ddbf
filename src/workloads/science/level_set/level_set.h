// The `level-set` actor: for each range of values, moves a front from its seeds until it fits the range.
//
// A round brings in the outer edge's pixels that are within the range, then puts out the inner edge's that are beyond
// it. A pixel that is still inside after the first half has all its neighbours within the range inside too, so both
// halves are one step, in which `near` adds a set's four neighbours to it:
//
//   region = (within & near(region)) | (beyond & region & ~near(beyond & ~region))
//
// Each half floods components of its own, which gives the final region by two labellings.
#ifndef LEVADA_SCIENCE_LEVEL_SET_H
#define LEVADA_SCIENCE_LEVEL_SET_H

#include "workloads/science/label/band.h"
#include "workloads/science/science.h"

typedef struct level_range {
  band values, seeds;
} level_range;

typedef struct level_problem {
  size_t height, width;
  array seeds;  // [height, width], of LEVADA_U8 or LEVADA_I32.
  array table;  // The ranges as they were given, in doubles.
  size_t count; // Of ranges.
  level_range *ranges;
  bool evolves; // For at most `rounds`.
  uint32_t rounds;
  bool states;
} level_problem;

// How many ranges an accelerator takes at once.
size_t level_set_group(const level_problem *problem);

extern const science_variant level_set_on_cpu, level_set_on_accelerator;

levada_status level_set_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error);
levada_status level_set_judge(const science_task *task, const void *in, const void *out, double *out_error,
                              levada_error *error);

#endif
