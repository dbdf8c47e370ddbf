// LoKDR's vector code.
#ifndef LEVADA_SCIENCE_LOKDR_DENSITY_H
#define LEVADA_SCIENCE_LOKDR_DENSITY_H

#include "workloads/science/lokdr/lokdr.h"
#include "workloads/science/simd.h"

enum { LOKDR_GROUP = 16 }; // The features that are screened together.

typedef struct lokdr_data {
  lokdr_problem problem;
  size_t stride;   // The samples, rounded up to whole vectors.
  double *columns; // [features + 1][stride], as they were given.
  float *rough;    // [groups][samples][LOKDR_GROUP], centred and scaled.
  float *base;     // [samples][stride], the exponents of the current set.
  int *set;
  lokdr_progress progress;
} lokdr_data;

// The total density of normal samples and of outliers, for each feature of a group: sum * exp(-least).
typedef struct lokdr_totals {
  float least[2][LOKDR_GROUP], sum[2][LOKDR_GROUP];
} lokdr_totals;

// `scratch` is aligned, and has SIMD_MOST_BYTES for each sample.
typedef struct lokdr_kernels {
  void (*fill_base)(const lokdr_data *data, size_t row, void *scratch);
  void (*screen)(const lokdr_data *data, size_t group, size_t begin, size_t end, void *scratch, lokdr_totals *out);
  double (*log_density)(const lokdr_data *data, int trial, size_t row, void *scratch);
} lokdr_kernels;

SIMD_DECLARE(lokdr_kernels, lokdr_kernels);

#endif
