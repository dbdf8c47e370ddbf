// An agent whose caller runs the loop: it steps the environments, keeps the replay buffer and hands over batches.
// The library exports this for its Python package alone, whose binding is generated from this text. It is not installed
// and may change. A handle is used by one thread at a time.
#ifndef LEVADA_RL_DRIVEN_H
#define LEVADA_RL_DRIVEN_H

#include <levada/settings.h>
#include <levada/tensors.h>

typedef struct levada_driven levada_driven;

typedef struct levada_driven_task {
  size_t observation, action, choices; // As in rl_sizes.
  size_t channels, height, width;      // Zeros unless an observation is a picture.
  size_t burst;                        // Every call of levada_driven_update makes a multiple of this many updates.
  // What the planner should expect: calls of levada_driven_act, updates, and updates in a call. With no updates, `auto`
  // is the CPU.
  double steps, updates, call_updates;
} levada_driven_task;

// `settings` are those of training, and `options` those of levada_job_create.
LEVADA_API levada_status levada_driven_create(const char *algorithm, const levada_settings *settings,
                                              const levada_driven_task *task, const levada_settings *options,
                                              levada_driven **out_driven, levada_error *error);
LEVADA_API void levada_driven_destroy(levada_driven *driven);

// As levada_job_plan.
LEVADA_API const char *levada_driven_plan(levada_driven *driven);

// An actions token from an observations token (tokens.h). Only SAC explores: it draws its actions. With a lag, the
// weights are those from before the latest round's updates.
LEVADA_API levada_status levada_driven_act(levada_driven *driven, const float *observations, float *out_actions,
                                           levada_error *error);

// The same on the CPU, with the newest weights, for any number of rows. SAC draws only with a `key` other than 0.
LEVADA_API levada_status levada_driven_predict(levada_driven *driven, const float *observations, size_t rows,
                                               uint64_t key, float *out_actions, levada_error *error);

// Makes `count` updates, each from `batch_size` rows of transitions. If they begin a round, DQN's target first moves
// `target_moves` times. With a lag this returns at once, and a later call reports any failure. After a failure, only
// levada_driven_save and levada_driven_destroy work.
LEVADA_API levada_status levada_driven_update(levada_driven *driven, const float *rows, size_t count,
                                              double learning_rate, bool begins_round, uint64_t target_moves,
                                              levada_error *error);

// Waits for the updates.
LEVADA_API levada_status levada_driven_wait(levada_driven *driven, levada_error *error);

// The log's column for a loss; null past the last.
LEVADA_API const char *levada_driven_loss_name(const levada_driven *driven, size_t index);
// Each loss's mean over the updates since the call before, or NaN.
LEVADA_API levada_status levada_driven_losses(levada_driven *driven, double *out_means, levada_error *error);

// The networks, their targets and the optimiser, as nn_learner_save names them.
LEVADA_API levada_status levada_driven_save(levada_driven *driven, levada_tensors *tensors, levada_error *error);
LEVADA_API levada_status levada_driven_load(levada_driven *driven, const levada_tensors *tensors, levada_error *error);

// The name of tensor `index`, with its shape and data; null past the last.
LEVADA_API const char *levada_driven_tensor(const levada_tensors *tensors, size_t index, levada_shape *out_shape,
                                            void **out_data);

// A file of TensorBoard's events in `folder`, as in export/events.h. Closing also frees it.
typedef struct rl_events levada_driven_events;
LEVADA_API levada_status levada_driven_events_open(const char *folder, uint64_t resumed_step,
                                                   levada_driven_events **out_events, levada_error *error);
LEVADA_API void levada_driven_events_add(levada_driven_events *events, const char *tag, uint64_t step, double value);
LEVADA_API levada_status levada_driven_events_flush(levada_driven_events *events, levada_error *error);
LEVADA_API void levada_driven_events_close(levada_driven_events *events);

#endif
