// Environments for an agent to learn in. docs/environments.md explains them with examples.
#ifndef LEVADA_ENV_H
#define LEVADA_ENV_H

#include <levada/catalogue.h>
#include <levada/random.h>

// An environment sets `choices` or `actions`. One that sets both is given the kind that the algorithm needs.
typedef struct levada_spaces {
  size_t observations;     // Floats in one observation.
  size_t choices;          // Discrete: how many actions there are,
  int64_t first_choice;    // and the number of the first.
  size_t actions;          // Continuous: floats in one action,
  const float *low, *high; // and the bounds of each, which are copied.
  uint64_t time_limit;     // An episode is cut off after this many steps; 0 for never.
} levada_spaces;

// An observation that is a picture: `channels` planes of `height` rows of `width` bytes.
typedef struct levada_picture {
  size_t channels, height, width;
} levada_picture;

// One copy of an environment. Levada owns it. Unless its type is `independent`, every call comes from the thread that
// called Levada.
typedef struct levada_env {
  void *state;          // The type's `state_bytes`, which start as zeros.
  void *context;        // The type's `context`.
  size_t index;         // Which of the `n_envs` copies this is.
  levada_random random; // Draw from nothing else, and a seed repeats the run.
  levada_error *error;  // Never null. To fail: `return levada_fail(env->error, LEVADA_FAILED, ...)`.

  // What `step` is to do.
  int64_t choice;
  const float *action; // Within the bounds. Null when actions are discrete.

  // `reset` and `step` write the observation, which keeps its values between calls. The rest is cleared before a step.
  float *observation;
  double reward;
  bool terminated; // The task has ended: nothing more could be earned.
  bool truncated;  // The episode is cut off, as by the time limit.

  // `create` may set `picture`, alike for every copy. `spaces.observations` is then not read, and `reset` and `step`
  // write one frame to `pixels` in place of `observation`.
  levada_picture picture;
  uint8_t *pixels;
} levada_env;

typedef struct levada_env_type {
  size_t size; // sizeof(levada_env_type)
  const char *name;
  const char *summary;            // May be null.
  const levada_setting *settings; // May be null.
  levada_spaces spaces;
  size_t state_bytes;
  void *context;
  levada_status (*reset)(levada_env *env);
  levada_status (*step)(levada_env *env);
  // Optional. Prepares one copy from its settings, and may change `spaces`, alike for every copy.
  levada_status (*create)(levada_env *env, const levada_settings *settings, levada_spaces *spaces);
  // Optional; also called after a failed `create`. Without it, the state counts as plain data that Levada may save;
  // with it, a run that is resumed starts new episodes.
  void (*destroy)(levada_env *env);
  // Copies share nothing and touch nothing outside their state, so Levada may step them on any thread, several at once,
  // and may make scratch copies to time them.
  bool independent;
} levada_env_type;

// These three are to environments what their namesakes in <levada/catalogue.h> are to actor types.
LEVADA_API levada_status levada_catalogue_add_env(levada_catalogue *catalogue, const levada_env_type *type,
                                                  levada_error *error);
LEVADA_API const levada_env_type *levada_catalogue_env(const levada_catalogue *catalogue, size_t index);
LEVADA_API levada_status levada_catalogue_find_env(const levada_catalogue *catalogue, const char *name,
                                                   const levada_env_type **out_type, levada_error *error);

#endif
