// Recursive filters of second-order sections, in cascade or in parallel. Both variants cut each channel into spans of
// time, run the spans from rest, carry the states across them with powers of the transition matrix, and run them again.
#ifndef LEVADA_SCIENCE_IIR_H
#define LEVADA_SCIENCE_IIR_H

#include "engine/base/error.h"
#include "workloads/science/science.h"

// A section with the state (u, v):
//   y = through x + from_u u + from_v v,   u' = p u + v,   v' = d u + q v + x.
// Real poles are p and q, with d = 0. Complex ones near the real axis are p +- sqrt(d), with q = p. Unlike a direct
// form (p = 0), that stays well conditioned when they are close to each other, and so do the powers of its matrix.
typedef struct iir_section {
  double p, q, d, through, from_u, from_v;
} iir_section;

enum { IIR_MOST_SECTIONS = 4096, IIR_MOST_CHAINED = 16 };

typedef struct iir_problem {
  array table; // As it was given.
  bool bank, doubles;
  double direct;
  size_t channels, count;
  iir_section *sections; // Rounded to the signal's type.
} iir_problem;

// Fills in `sections`, and refuses one that is unstable.
levada_status iir_realise(iir_problem *problem, levada_error *error);

// The sections of one pass over the signal: a whole bank, or up to IIR_MOST_CHAINED of a cascade.
typedef struct iir_stage {
  const iir_section *sections;
  size_t first, count;
  size_t width; // The states fall into groups of so many, which do not affect each other.
} iir_stage;

size_t iir_stage_count(const iir_problem *problem);
iir_stage iir_stage_at(const iir_problem *problem, size_t index);

// What `rows` samples of silence do to a stage's state, as [2 count][width]: the share of each state in each of its
// group. Returns false if nothing is left that could affect a result.
bool iir_transition(const iir_problem *problem, const iir_stage *stage, size_t rows, double *out_matrix);

levada_status iir_finish(void *state, const science_task *task, levada_error *error);

extern const science_variant iir_on_cpu, iir_on_accelerator;

levada_status iir_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error);
levada_status iir_judge(const science_task *task, const void *in, const void *out, double *out_error,
                        levada_error *error);

#endif
