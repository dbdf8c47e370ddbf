// The training graph and its job: env, act, store and learn, advanced round by round as Stable-Baselines3 does.
#ifndef LEVADA_RL_TRAINER_H
#define LEVADA_RL_TRAINER_H

#include "workloads/nn/recipe.h"
#include "workloads/rl/config.h"
#include "workloads/rl/layout.h"

#include <levada/graph.h>

// The actor that steps the environments. Its ports are `actions` (in), `observations` and `transitions` (out), as in
// tokens.h. It primes `observations` with the first ones, and moves nothing in MODE_LEARN with train_freq_in_episodes.
typedef struct rl_env_actor {
  const levada_actor_type *type;
  void *context;
  const uint64_t *steps, *episodes; // Its counts over all the environments, read between runs.
  const rl_layout *layout;
} rl_env_actor;

typedef struct rl_progress {
  uint64_t env_steps, updates;
  uint64_t settled_steps; // The steps of the rounds that are over.
  double learning_rate;
  double losses[NN_MAX_LOSSES]; // The recipe's: means over the latest advance that added to each, NaN before it.
  bool done;
} rl_progress;

typedef struct rl_trainer rl_trainer;
struct job_brief;

extern const levada_actor_type rl_act_type, rl_store_type, rl_learn_type;
extern const levada_actor_type rl_priorities_type, rl_prioritized_store_type, rl_prioritized_learn_type;
extern const levada_actor_type rl_normalizing_store_type, rl_normalizing_prioritized_store_type;

// Copies `config` and `sizes`, and builds the graph. Destroy the trainer also after a failure.
levada_status rl_trainer_prepare(const rl_config *config, const rl_sizes *sizes, rl_env_actor env,
                                 rl_trainer **out_trainer, levada_error *error);
void rl_trainer_destroy(rl_trainer *trainer);

// Makes one job for trainers that differ only in their seeds. It belongs to the first, so destroy that before the
// others. Refuses replay buffers or networks larger than their device's memory. `options` are those of
// levada_job_create. `brief` is for the planner, and gets its graph here; it may be null.
levada_status rl_trainers_start(rl_trainer *const *trainers, size_t count, const struct job_brief *brief,
                                const levada_settings *options, levada_error *error);

// The rounds of one advance, which is one run of the job. Without lag: about 64 steps, or one round. With it: enough
// that filling and draining the pipeline costs little.
size_t rl_rounds_per_run(const rl_config *config);

// Runs the next few rounds of every trainer of the job, and stops with the round that reaches `until_steps`. Their
// bounds depend on the settings alone.
levada_status rl_trainer_run(rl_trainer *trainer, uint64_t until_steps, levada_error *error);
// Call it for each trainer after every run, also after one that failed or was interrupted.
levada_status rl_trainer_observe(rl_trainer *trainer, rl_progress *out_progress, levada_error *error);

// What a trainer knows beyond its job's state. Load it after the job.
levada_status rl_trainer_save(const rl_trainer *trainer, levada_tensors *tensors, levada_error *error);
levada_status rl_trainer_load(rl_trainer *trainer, const levada_tensors *tensors, levada_error *error);

// Adds the weights under the names of SB3's `policy.state_dict()`. After a loss that was not finite they
// are an earlier copy.
levada_status rl_trainer_policy(rl_trainer *trainer, levada_tensors *tensors, levada_error *error);

levada_job *rl_trainer_job(rl_trainer *trainer);

// As levada_job_placement, for this trainer's own actors.
bool rl_trainer_placement(const rl_trainer *trainer, size_t index, const char **out_actor, const char **out_device);

// "seed-3": the name of a seed's actors in a shared job, and of its folder.
typedef struct rl_label {
  char text[32];
} rl_label;
rl_label rl_seed_label(uint64_t seed);

#endif
