// The CPU's inner loops. A lane is one channel during one span, and a bundle of lanes fills a few vectors.
#ifndef LEVADA_SCIENCE_IIR_LANES_H
#define LEVADA_SCIENCE_IIR_LANES_H

#include "workloads/science/iir/iir.h"
#include "workloads/science/simd.h"

// Spans of equal length that follow each other. Lane `span * channels + channel` is in bundle `lane / bundle_lanes`.
typedef struct iir_round {
  const iir_problem *problem;
  iir_stage stage;
  const void *in;
  void *out; // May be `in`. If null, the lanes start from rest and only their last states are wanted.
  size_t spans, span_rows;
  size_t skipped_rows; // At the start of each span.
  void *states;        // [bundles][2 stage.count][bundle_lanes]
} iir_round;

typedef struct iir_lanes {
  size_t bundle_lanes;
  levada_task *run; // Takes a round and a bundle.
  // Replaces the state that each span reaches from rest with that in which it truly starts. `kept` is the state before
  // the round, as [channels][2 stage.count], and `matrix` a span's transition, or null if a span forgets all.
  void (*carry)(const iir_round *round, const double *matrix, double *kept);
  // Copies the state after the last span.
  void (*keep)(const iir_round *round, double *kept);
} iir_lanes;

SIMD_DECLARE(iir_lanes, iir_float_lanes);
SIMD_DECLARE(iir_lanes, iir_double_lanes);

#endif
