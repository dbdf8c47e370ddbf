// Feature selection by the local kernel density ratio. Each round screens every feature in single precision, and then
// scores in double precision those that rounding leaves a chance of being the best.
#ifndef LEVADA_SCIENCE_LOKDR_H
#define LEVADA_SCIENCE_LOKDR_H

#include "engine/base/portable.h"
#include "workloads/science/science.h"

#include "workloads/science/lokdr/lokdr_search.cl"

typedef struct lokdr_problem {
  size_t samples, features, neighbours, select;
  double sigma, scale; // Differences times `scale` have squares that are exponents.
  bool floating;
} lokdr_problem;

extern const science_variant lokdr_on_cpu, lokdr_on_accelerator;

// Refuses labels of neither class, a class with no samples, and a feature whose radius single precision cannot square.
levada_status lokdr_check(const science_task *task, const double *labels, const double *radii, levada_error *error);
void lokdr_report(const science_task *task, const lokdr_progress *progress);

levada_status lokdr_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error);
levada_status lokdr_judge(const science_task *task, const void *in, const void *out, double *out_error,
                          levada_error *error);

#endif
