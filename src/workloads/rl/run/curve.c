#include "workloads/rl/run/curve.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/base/tensors.h"

#include <math.h>

void rl_curve_add(rl_curve *curve, uint64_t step, double reward, double running) {
  if (curve->count == 0 || curve->episodes == (uint64_t)1 << curve->doublings) {
    if (curve->count == RL_CURVE_POINTS) {
      curve->count /= 2;
      curve->doublings++;
      for (size_t i = 0; i < curve->count; i++) {
        rl_curve_point joined = curve->points[2 * i + 1];
        joined.reward = (joined.reward + curve->points[2 * i].reward) / 2;
        curve->points[i] = joined;
      }
    }
    curve->points[curve->count++] = (rl_curve_point){0};
    curve->episodes = 0;
  }
  rl_curve_point *last = &curve->points[curve->count - 1];
  curve->episodes++;
  *last = (rl_curve_point){(double)step, last->reward + (reward - last->reward) / (double)curve->episodes, running};
}

static const levada_shape counts_shape = {LEVADA_U64, 1, {3}};

static levada_shape points_shape(size_t count) { return (levada_shape){LEVADA_F64, 2, {count, 3}}; }

levada_status rl_curve_save(const rl_curve *curve, levada_tensors *tensors, levada_error *error) {
  levada_shape points = points_shape(curve->count);
  TRY(tensors_put_copy(tensors, "curve.counts", &counts_shape,
                       (uint64_t[]){curve->count, curve->doublings, curve->episodes}, error));
  return tensors_put_copy(tensors, "curve.points", &points, curve->points, error);
}

levada_status rl_curve_load(rl_curve *curve, const levada_tensors *tensors, levada_error *error) {
  uint64_t counts[3];
  TRY(tensors_take(tensors, "curve.counts", &counts_shape, counts, error));
  *curve =
      (rl_curve){.count = size_min(counts[0], RL_CURVE_POINTS), .doublings = counts[1] % 64, .episodes = counts[2]};
  levada_shape points = points_shape(curve->count);
  return tensors_take(tensors, "curve.points", &points, curve->points, error);
}

// NaN before the first point.
static double running_at(const rl_curve *curve, double step) {
  size_t low = 0, high = curve->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (curve->points[middle].step <= step)
      low = middle + 1;
    else
      high = middle;
  }
  return low ? curve->points[low - 1].running : NAN;
}

size_t rl_curves_spread(const rl_curve *const *curves, size_t count, uint64_t steps, rl_spread *out_points) {
  size_t filled = 0, points = size_min(steps, RL_CURVE_POINTS);
  for (size_t p = 1; p <= points; p++) {
    rl_spread point = {floor((double)steps * (double)p / (double)points), .least = INFINITY, .most = -INFINITY};
    double squares = 0;
    for (size_t i = 0; i < count; i++) { // Welford's update.
      double value = running_at(curves[i], point.step), distance = value - point.mean;
      point.mean += distance / (double)(i + 1);
      squares += distance * (value - point.mean);
      point.least = fmin(point.least, value);
      point.most = fmax(point.most, value);
    }
    point.deviation = sqrt(squares / (double)count);
    if (!isnan(point.mean)) out_points[filled++] = point;
  }
  return filled;
}
