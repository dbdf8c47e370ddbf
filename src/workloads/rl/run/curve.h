// The learning curve: episode returns against steps, in the same memory however long the run.
#ifndef LEVADA_RL_CURVE_H
#define LEVADA_RL_CURVE_H

#include "workloads/rl/settings/setup.h"

#include <levada/tensors.h>

enum { RL_CURVE_POINTS = 512 };

// Consecutive episodes: the step at which the last ended, their mean return, and the running mean at that step.
typedef struct rl_curve_point {
  double step, reward, running;
} rl_curve_point;

// Starts as `{0}`. When the points run out, neighbours are joined and each stands for twice as many episodes.
typedef struct rl_curve {
  rl_curve_point points[RL_CURVE_POINTS];
  size_t count;
  unsigned doublings;
  uint64_t episodes; // In the last point.
} rl_curve;

void rl_curve_add(rl_curve *curve, uint64_t step, double reward, double running);

levada_status rl_curve_save(const rl_curve *curve, levada_tensors *tensors, levada_error *error);
levada_status rl_curve_load(rl_curve *curve, const levada_tensors *tensors, levada_error *error);

// The running means of several seeds at one step. Each is that of the seed's latest point.
typedef struct rl_spread {
  double step, mean, deviation, least, most;
} rl_spread;

// Fills up to RL_CURVE_POINTS evenly spaced steps, from the first at which every curve has a point up to `steps`.
// Returns how many.
size_t rl_curves_spread(const rl_curve *const *curves, size_t count, uint64_t steps, rl_spread *out_points);

// Appends an SVG picture of the mean of `seeds` seeds, which start at the setup's, and of their spread.
void rl_spread_draw(const rl_spread *points, size_t count, const rl_setup *setup, size_t seeds, uint64_t steps,
                    text *out);

// Appends an SVG picture of a run that has reached `steps`.
void rl_curve_draw(const rl_curve *curve, const rl_setup *setup, uint64_t steps, text *out);

#endif
