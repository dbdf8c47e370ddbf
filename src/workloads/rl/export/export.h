// A policy in forms that run without Levada. docs/export.md describes them. Each file appears whole or not at all.
#ifndef LEVADA_RL_EXPORT_H
#define LEVADA_RL_EXPORT_H

#include "workloads/rl/export/steps.h"

// Writes the policy in `tensors`, as from rl_trainer_policy, for the spaces of `pool`.
levada_status rl_export_onnx(const rl_setup *setup, const rl_env_pool *pool, const levada_tensors *tensors,
                             const char *path, levada_error *error);

levada_status rl_steps_write_onnx(const rl_steps *steps, const char *path, levada_error *error);

// Whether Levada wrote the ONNX model at `path`.
bool rl_onnx_is_ours(const char *path);

// What the C function needs, beside its code and a few local variables.
typedef struct rl_footprint {
  size_t constant_bytes, stack_bytes;
} rl_footprint;

rl_footprint rl_steps_footprint(const rl_steps *steps);

// `name` starts every symbol, and must be an identifier.
levada_status rl_steps_write_c(const rl_steps *steps, const char *name, const char *path, levada_error *error);

#endif
