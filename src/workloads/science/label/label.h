// The `label` actor: numbers the connected components of an image, or of each frame of a stack.
#ifndef LEVADA_SCIENCE_LABEL_H
#define LEVADA_SCIENCE_LABEL_H

#include "workloads/science/science.h"

typedef struct label_problem {
  size_t frames; // In a token.
  size_t height, width;
  bool diagonal;
  bool like_colour; // The stack has the shape of an RGB or RGBA picture.
} label_problem;

static inline size_t label_frames(const science_task *task, const science_call *call) {
  return task->step ? call->rows : 1;
}

// For a variant's `finish`.
void label_report(const science_task *task, uint64_t components);

extern const science_variant label_on_cpu, label_on_accelerator;

levada_status label_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error);
levada_status label_judge(const science_task *task, const void *in, const void *out, double *out_error,
                          levada_error *error);

#endif
