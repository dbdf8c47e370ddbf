// All that defines a training run, gathered from a preset or a file and from the user's overrides, and checked.
#ifndef LEVADA_RL_SETUP_H
#define LEVADA_RL_SETUP_H

#include "engine/base/text.h"
#include "workloads/rl/config.h"

#include <levada/env.h>

enum { RL_MAX_ROUND = 100000 }; // The most steps, and the most updates, in one round.
enum { RL_EVAL_EPISODES = 10, RL_MAX_EVAL_EPISODES = 1000000000 };

typedef struct rl_setup {
  rl_config config;
  const levada_env_type *env;
  levada_settings *env_settings; // With the environment's defaults filled in.
  struct rl_gym *gym;            // Owns `env` when that is Gymnasium's; otherwise null.
  // While the keys are read: whether one gave net_arch, and one that needs or rules out CnnPolicy.
  bool has_layers;
  const char *only_cnn, *never_cnn;
} rl_setup;

const char *rl_algorithm_name(rl_algorithm algorithm);

// `source` is null for the preset, "none" for plain defaults, or the path of a zoo file or of a run's config.yml. A
// seed that nothing gives is picked at random. Call rl_setup_deinit after these two even when they fail.
levada_status rl_setup_init(rl_setup *setup, const levada_catalogue *catalogue, const char *algorithm, const char *env,
                            const char *source, const levada_settings *overrides, levada_error *error);
// Takes the algorithm and the environment from the run's config.yml at `path`.
levada_status rl_setup_open(rl_setup *setup, const levada_catalogue *catalogue, const char *path,
                            const levada_settings *overrides, levada_error *error);
// The same from that file's text, which `name` stands for in messages.
levada_status rl_setup_restore(rl_setup *setup, const levada_catalogue *catalogue, const char *name, const char *source,
                               const levada_settings *overrides, levada_error *error);
void rl_setup_deinit(rl_setup *setup);

// Appends the text of config.yml. Refuses text that is not UTF-8, which YAML cannot hold.
levada_status rl_setup_format(const rl_setup *setup, text *out, levada_error *error);

// Whether Levada wrote the file at `path` as a run's config.yml.
bool rl_setup_is_saved(const char *path);

#endif
