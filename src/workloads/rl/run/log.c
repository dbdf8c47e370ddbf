#include "workloads/rl/run/log.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/sizes.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { EPISODES_A_ROW = 4 };

levada_status rl_log_open(rl_log *log, const char *path, const rl_config *config, const rl_sizes *sizes,
                          const rl_progress *progress, levada_error *error) {
  TRY(file_writer_open(&log->csv, path, error));
  rl_agent_init(&log->agent, config, sizes);
  log->progress = progress;
  log->start_ns = clock_ns();
  fprintf(log->csv.stream,
          "time/total_timesteps,time/episodes,time/fps,time/time_elapsed,train/n_updates,rollout/ep_rew_mean,"
          "rollout/ep_len_mean,train/learning_rate");
  for (size_t i = 0; i < NN_MAX_LOSSES; i++)
    if (log->agent.recipe.loss_columns[i]) fprintf(log->csv.stream, ",train/%s", log->agent.recipe.loss_columns[i]);
  fprintf(log->csv.stream, "%s\n", sizes->choices ? ",rollout/exploration_rate" : "");
  return LEVADA_OK;
}

void rl_log_deinit(rl_log *log) {
  file_writer_discard(&log->csv);
  text_deinit(&log->row);
}

static void append_cell(rl_log *log, double value) { text_append(&log->row, isnan(value) ? "," : ",%.7g", value); }

static void write_row(rl_log *log, uint64_t env_steps) {
  const rl_progress *progress = log->progress;
  double seconds = fmax((double)(clock_ns() - log->start_ns) * 1e-9, 1e-9);
  log->row.length = 0;
  text_append(&log->row, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%.3f,%" PRIu64, env_steps, log->episodes,
              (uint64_t)((double)env_steps / seconds), seconds, progress->updates);
  bool played = log->episodes > 0, learned = progress->updates > 0;
  append_cell(log, played ? log->mean_reward : NAN);
  append_cell(log, played ? log->mean_steps : NAN);
  append_cell(log, learned ? progress->learning_rate : NAN);
  for (size_t i = 0; i < NN_MAX_LOSSES; i++)
    if (log->agent.recipe.loss_columns[i]) append_cell(log, learned ? progress->losses[i] : NAN);
  if (log->agent.sizes.choices) append_cell(log, rl_exploration_rate(&log->agent, env_steps));
  if (log->row.failed)
    log->write_errno = ENOMEM;
  else if (fprintf(log->csv.stream, "%s\n", log->row.data) < 0)
    log->write_errno = errno;
}

void rl_log_episode(void *context, const rl_episode *episode, uint64_t env_steps) {
  rl_log *log = context;
  log->recent[log->episodes++ % RL_LOG_WINDOW] = *episode;
  size_t count = size_min(log->episodes, RL_LOG_WINDOW);
  rl_episode sum = {0}; // Summed afresh: a running sum would never forget the rounding of one huge return.
  for (size_t i = 0; i < count; i++) {
    sum.reward += log->recent[i].reward;
    sum.steps += log->recent[i].steps;
  }
  log->mean_reward = sum.reward / (double)count;
  log->mean_steps = (double)sum.steps / (double)count;
  rl_curve_add(&log->curve, env_steps, episode->reward, log->mean_reward);
  if (log->episodes % EPISODES_A_ROW == 0) write_row(log, env_steps);
}

levada_status rl_log_check(const rl_log *log, levada_error *error) {
  if (log->write_errno == 0) return LEVADA_OK;
  return levada_fail(error, LEVADA_IO, "cannot write %s: %s", log->csv.path, strerror(log->write_errno));
}

levada_status rl_log_close(rl_log *log, uint64_t env_steps, levada_error *error) {
  write_row(log, env_steps);
  TRY(rl_log_check(log, error));
  return file_writer_commit(&log->csv, error);
}
