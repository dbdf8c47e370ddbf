// Variants that a job can run in place of an actor's own: one that times it, and one that stands in for it.
#ifndef LEVADA_RUN_PLANNER_STOPWATCH_H
#define LEVADA_RUN_PLANNER_STOPWATCH_H

#include "engine/graph/graph.h"

#define STOPWATCH_SAMPLES 15

typedef struct stopwatch {
  levada_variant variant; // The first member, by which a firing finds its stopwatch.
  const levada_variant *inner;
  uint64_t time_ns, firings; // On the CPU, since the latest lap.
  bool warm;
  double samples[STOPWATCH_SAMPLES]; // Nanoseconds a firing.
  size_t sample_count;
} stopwatch;

// On an accelerator it samples a few calls, each by firing it again and again on the same tokens. So the state must
// be scratch, and the job must make no recordings of its own.
void stopwatch_init(stopwatch *watch, const levada_variant *inner, bool accelerator);

// Makes a sample of the CPU's firings since the latest lap.
void stopwatch_lap(stopwatch *watch);

// The median, or 0 without a sample. Forgets the samples.
double stopwatch_read(stopwatch *watch);

// Sorts `values`.
double median_of(double *values, size_t count);

// On the CPU, writes noise from -1 to 1 in tokens of floats, and zeros in others. Touches no context.
extern const levada_variant stand_in_variant;

#endif
