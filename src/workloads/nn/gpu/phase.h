// What the generators of rows.cl and squads.cl share: the frame of a phase's launch, and the passes that use no
// network.
#ifndef LEVADA_NN_GPU_PHASE_H
#define LEVADA_NN_GPU_PHASE_H

#include "workloads/nn/gpu/script.h"

// Defines phase.cl's capitals from the script's `cluster`, and reserves the fields. Returns the samples to keep room
// for.
size_t gpu_phase_define(gpu_script *script, size_t threads);
// Reserves a model's mirror, and its hidden layers' values and gradients.
void gpu_phase_reserve(gpu_script *script, size_t model, size_t samples);

// Opens the kernel of the phase from `first`, with `fields`, `mailboxes` and `sample`. Their loading goes to `loads`.
void gpu_phase_begin(gpu_script *script, const nn_pass *first, size_t threads, size_t registers, text *loads);
// Has one thread of the first phase work out the update's schedule. This belongs where a block waits anyway.
void gpu_phase_schedule(const gpu_script *script, text *out, const nn_pass *first);
// Stores the schedule and the fields, after the join and the last function.
void gpu_phase_keep(gpu_script *script, const nn_pass *first);

// A phase's passes in the order in which they run, and how many of them come before the launch joins.
typedef struct gpu_phase_order {
  const nn_pass *passes[NN_MAX_PASSES];
  size_t count, early;
} gpu_phase_order;

gpu_phase_order gpu_phase_order_of(const nn_recipe *recipe, const nn_pass *first);

typedef struct gpu_words {
  char text[80];
} gpu_words;

// An expression for one number in a cluster's first half, and another in its second.
gpu_words gpu_either(const char *before, size_t first, size_t second);

// Each emits a pass of its kind to `out`.
void gpu_phase_draw(const gpu_script *script, text *out, const nn_pass *pass);
void gpu_phase_sample(const gpu_script *script, text *out, const nn_pass *pass);

#endif
