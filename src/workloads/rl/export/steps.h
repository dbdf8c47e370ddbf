// A policy's greedy action as a list of steps, each on the row of floats that the one before it left. The first row is
// the observation, laid out as layout.h says. Every kind of export is written from this list.
#ifndef LEVADA_RL_EXPORT_STEPS_H
#define LEVADA_RL_EXPORT_STEPS_H

#include "workloads/nn/conv/conv.h"
#include "workloads/rl/env_pool.h"
#include "workloads/rl/settings/setup.h"

typedef enum rl_step_kind {
  RL_STEP_ADD, // These four combine each float with its own value, or all with the only one.
  RL_STEP_MULTIPLY,
  RL_STEP_AT_LEAST,
  RL_STEP_AT_MOST,
  RL_STEP_RELU,
  RL_STEP_TANH,
  RL_STEP_DENSE,    // The values are weights [outputs][inputs], and then biases [outputs].
  RL_STEP_CONVOLVE, // The same for filters. Both rows and each filter are [channels][height][width].
  RL_STEP_CHECK,    // Changes nothing. A format that can fail does so here if a float is not finite.
} rl_step_kind;

typedef struct rl_step {
  rl_step_kind kind;
  size_t inputs, outputs;
  size_t count;
  float *values;      // [count], all finite.
  nn_conv_shape conv; // Of RL_STEP_CONVOLVE, whose kernel is square.
} rl_step;

typedef struct rl_steps {
  const char *algorithm, *environment;
  const rl_layout *layout;
  size_t count;
  rl_step *items;
  size_t width;  // Of the last row. That is the action, unless actions are discrete:
  bool discrete; // then it is `first_choice` plus the place of the row's first largest float.
  int64_t first_choice;
  rl_part stack;      // For pictures, the one part
  rl_layout pictures; // of `layout`.
} rl_steps;

// The type in which an export takes a part's values.
static inline levada_dtype rl_part_dtype(const rl_part *part) {
  if (part->kind == RL_BOX) return LEVADA_F32;
  if (part->kind == RL_PICTURES) return LEVADA_U8;
  return part->kind == RL_MULTI_BINARY ? LEVADA_I8 : LEVADA_I64;
}

// `tensors` are as for rl_policy_create, and `source` names them in messages. The steps point into `setup`, `pool`
// and themselves. Call rl_steps_deinit also after a failure.
levada_status rl_steps_init(rl_steps *steps, const rl_setup *setup, const rl_env_pool *pool,
                            const levada_tensors *tensors, const char *source, levada_error *error);
void rl_steps_deinit(rl_steps *steps);

#endif
