// DQN on CartPole. Its actions stay random, so every device sees the same batches and must learn the same weights.
#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/tensors.h"
#include "workloads/bench/workload.h"

#include <levada/train.h>

#include <math.h>
#include <stdio.h>

#define TOLERANCE 0.01 // Of the distance that the weights move.

enum { FIRST_STEPS = 1024, ROUND = 16 };

typedef struct training {
  levada_catalogue *catalogue;
  size_t updates;
  levada_tensors *untrained, *expected;
} training;

// `round_updates` follow each ROUND steps. `out_times` may be null.
static levada_status train(const training *self, const char *folder, const levada_settings *given, int round_updates,
                           workload_times *out_times, levada_tensors **out_policy, levada_error *error) {
  char steps[24], first[24], round[24], updates[24];
  snprintf(steps, sizeof steps, "%zu", FIRST_STEPS + self->updates);
  snprintf(first, sizeof first, "%d", FIRST_STEPS);
  snprintf(round, sizeof round, "%d", ROUND);
  snprintf(updates, sizeof updates, "%d", round_updates);
  // clang-format off
  const char *const pairs[] = {
      "n_timesteps", steps, "learning_starts", first, "train_freq", round, "gradient_steps", updates, "seed", "1",
      "net_arch", "[256, 256]", "activation_fn", "tanh", "batch_size", "64", "buffer_size", "4096",
      "exploration_final_eps", "1", "eval_episodes", "0", "checkpoints", "false", NULL};
  // clang-format on
  workload_path out = workload_file(folder, "run");
  levada_settings *settings = NULL, *options = NULL;
  levada_training *run = NULL;
  levada_status status = workload_settings(NULL, pairs, &settings, error);
  if (status == LEVADA_OK)
    status = workload_settings(given, (const char *[]){"config", "none", "out", out.text, "overwrite", "true", NULL},
                               &options, error);
  uint64_t begin_ns = clock_ns();
  if (status == LEVADA_OK)
    status = levada_training_create(self->catalogue, "dqn", "CartPole-v1", settings, options, &run, error);
  double startup = (double)(clock_ns() - begin_ns) / 1e9;
  if (status == LEVADA_OK) status = levada_training_run(run, NULL, NULL, error);
  if (status == LEVADA_OK && out_times)
    *out_times =
        (workload_times){levada_training_result(run, "updates"), levada_training_result(run, "train_seconds"), startup};
  levada_training_destroy(run);
  levada_settings_destroy(settings);
  levada_settings_destroy(options);
  TRY(status);
  return levada_tensors_read(workload_file(out.text, "policy.safetensors").text, out_policy, error);
}

static void forget(training *self) {
  levada_tensors_destroy(self->untrained);
  levada_tensors_destroy(self->expected);
  self->untrained = self->expected = NULL;
}

static levada_status prepare(void *state, const char *folder, workload_size size, levada_error *error) {
  training *self = state;
  size_t updates = size == WORKLOAD_EMULATED ? ROUND : size == WORKLOAD_CPU ? 512 : 2048;
  if (updates == self->updates) return LEVADA_OK;
  forget(self);
  self->updates = updates;
  levada_settings *one_core = NULL;
  levada_status status =
      workload_settings(NULL, (const char *[]){"device", "cpu", "threads", "1", NULL}, &one_core, error);
  if (status == LEVADA_OK) status = train(self, folder, one_core, 0, NULL, &self->untrained, error);
  if (status == LEVADA_OK) status = train(self, folder, one_core, ROUND, NULL, &self->expected, error);
  levada_settings_destroy(one_core);
  return status;
}

static levada_status distance(const levada_tensors *from, const levada_tensors *to, double *out_distance,
                              levada_error *error) {
  double sum = 0;
  const tensor *each = NULL;
  for (size_t i = 0; (each = tensors_at(from, i)); i++) {
    if (each->shape.dtype != LEVADA_F32) continue;
    const void *other = NULL;
    TRY(levada_tensors_get(to, each->name, &each->shape, &other, error));
    const float *a = each->data, *b = other;
    for (size_t j = 0; j < each->size_bytes / sizeof *a; j++) sum += (double)(a[j] - b[j]) * (a[j] - b[j]);
  }
  *out_distance = sqrt(sum);
  return LEVADA_OK;
}

static levada_status run(void *state, const char *folder, const levada_settings *options, workload_times *out_times,
                         levada_error *error) {
  const training *self = state;
  levada_tensors *found = NULL;
  double moved = 0, missed = 0;
  TRY(distance(self->expected, self->untrained, &moved, error));
  TRY(train(self, folder, options, ROUND, out_times, &found, error));
  levada_status status = distance(self->expected, found, &missed, error);
  levada_tensors_destroy(found);
  if (status != LEVADA_OK || missed < TOLERANCE * moved) return status;
  return levada_fail(
      error, LEVADA_FAILED,
      "its weights lie %.3g from those of one CPU core, which moved %.3g in training: expected under %g%% of that",
      missed, moved, 100 * TOLERANCE);
}

levada_status bench_training(bench *self, levada_error *error) {
  static const workload dqn = {"train", "updates", "DQN's weights move as on one core, to 1%", prepare, run};
  training state = {0};
  levada_status status = levada_catalogue_create(&state.catalogue, error);
  if (status == LEVADA_OK) status = workload_report(self, &dqn, &state, error);
  forget(&state);
  levada_catalogue_destroy(state.catalogue);
  return status;
}
