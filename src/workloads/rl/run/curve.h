// The learning curve: episode returns against steps, in the same memory however long the run.
#ifndef LEVADA_RL_CURVE_H
#define LEVADA_RL_CURVE_H

#include "workloads/rl/settings/setup.h"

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

// Appends an SVG picture of a run that has reached `steps`.
void rl_curve_draw(const rl_curve *curve, const rl_setup *setup, uint64_t steps, text *out);

#endif
