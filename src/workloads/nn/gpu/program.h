// What the learners that generate their kernels have in common: the side of frame.cl that is on the host.
#ifndef LEVADA_NN_GPU_PROGRAM_H
#define LEVADA_NN_GPU_PROGRAM_H

#include "engine/base/text.h"
#include "workloads/nn/backend.h"

#include "workloads/nn/gpu/constants.cl"

nn_constants gpu_constants_of(const nn_learner *learner);

// Appends the macros that frame.cl needs.
void gpu_define_frame(const nn_recipe *recipe, text *defines);

// Follows the call of `pass` on `sample`: hands out the result of sample `index`, if that pass makes it.
void gpu_emit_result(const nn_recipe *recipe, text *out, const nn_pass *pass);

// Joins `defines`, frame.cl with what that needs, the `parts` that are not null, the recipe's functions and `kernels`.
enum { GPU_PARTS = 8 };
levada_status gpu_create_program(const nn_learner *learner, const text *defines,
                                 const char *const parts[static GPU_PARTS], const text *kernels,
                                 levada_program **out_program, levada_error *error);

#endif
