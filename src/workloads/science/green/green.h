// The periodic Green's function by Ewald's sums: what its parts share.
#ifndef LEVADA_SCIENCE_GREEN_H
#define LEVADA_SCIENCE_GREEN_H

#include "engine/base/portable.h"
#include "workloads/science/science.h"

typedef double scalar, wide;
#include "workloads/science/green/green_types.cl"

// As C11's CMPLX, which glibc hides from Clang.
static inline double _Complex complex_from(double re, double im) { return __builtin_complex(re, im); }

typedef struct green_problem {
  double lattice[2][2]; // As given.
  double wavenumber[2], bloch[2];
  double split; // 0 leaves it to the plan.
  double accuracy;
} green_problem;

// The terms that some point of the cell needs.
typedef struct green_plan {
  green_cell cell;
  green_space space;
  green_source *sources;
  green_order *orders;
  size_t source_count, order_count;
  faddeeva_series series;
} green_plan;

// `single` plans for sums in float32, which cannot use all the accuracy. Call green_plan_deinit also after a failure.
levada_status green_plan_init(green_plan *plan, const green_problem *problem, bool single, levada_error *error);
void green_plan_deinit(green_plan *plan);

// Sets the entries `sources`, `orders` and `bits` of the report's counts.
void green_plan_report(const green_plan *plan, const science_task *task, bool single);

// The shortest series whose relative error is at most `error`, or else the longest, whose error is about 1e-15.
faddeeva_series faddeeva_series_for(double error);

typedef struct green_routines {
  // `points` is [count][3] and `values` is [count][2]. Gives the first point that lies on a source, or else `count`.
  size_t (*evaluate)(const green_plan *plan, const double *points, double *values, size_t count);
  // The erfcx that it uses, of one number, for the tests.
  void (*erfcx)(const faddeeva_series *series, double value[2]);
} green_routines;

levada_status green_fail_on_source(const science_task *task, uint64_t row, levada_error *error);

extern const science_variant green_on_cpu, green_on_accelerator;

levada_status green_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error);
levada_status green_judge(const science_task *task, const void *in, const void *out, double *out_error,
                          levada_error *error);

#endif
