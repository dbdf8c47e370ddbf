// A Gymnasium environment as the user asked for it: its id, arguments and wrappers, and the spaces that it must have.
#ifndef LEVADA_RL_GYM_H
#define LEVADA_RL_GYM_H

#include "engine/base/literal.h"

#include <levada/env.h>

#include <stdatomic.h>

typedef struct rl_gym {
  levada_env_type type; // Its name is the id, and its context is this. Its settings are JSON texts.
  levada_error unknown; // What the catalogue said of the name.
  text wrappers;        // A JSON list; empty for none.
  double timeout_seconds;
  levada_settings *spaces; // In words, by part. Null until a run's config.yml or the first workers give them.
  size_t cores;            // The most worker processes; 0 for the machine's cores.
  const atomic_bool *stop; // When it is set, a worker that does not answer is soon given up.
} rl_gym;

// Starts nothing, so any name passes.
levada_status rl_gym_create(const char *id, const levada_error *unknown, rl_gym **out_gym, levada_error *error);
void rl_gym_destroy(rl_gym *gym);

// Takes `cores` from a job's option `threads`, and keeps `stop`. `gym` and `options` may be null.
void rl_gym_attend(rl_gym *gym, const levada_settings *options, const atomic_bool *stop);

// Null for an environment in C.
rl_gym *rl_gym_of(const levada_env_type *type);

// The entry of a zoo file for the environment `name`, or null: under that name, without its module, or under `atari`.
const literal *rl_gym_find_entry(const literal *root, const char *name);

// Sets `key` of `arguments`, which go to gymnasium.make.
levada_status rl_gym_set_argument(levada_settings *arguments, const char *key, const literal *value,
                                  levada_error *error);

// Reads `env_wrapper` or `env_timeout`. `gym` is null for an environment in C.
levada_status rl_gym_set(rl_gym *gym, const char *key, const literal *value, levada_error *error);

// Takes the `spaces` of a run's config.yml.
levada_status rl_gym_expect_spaces(rl_gym *gym, const literal *spaces, levada_error *error);
// Refuses the first part that differs from what was expected; with nothing expected, expects these from now on.
levada_status rl_gym_match_spaces(rl_gym *gym, const levada_settings *found, levada_error *error);

// Appends the lines of config.yml.
void rl_gym_format(const rl_gym *gym, const levada_settings *arguments, text *out);

#endif
