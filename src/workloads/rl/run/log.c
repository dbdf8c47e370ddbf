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
  const char *const *losses = log->agent.recipe.loss_names;
  if (!config->own) fputs(sizes->choices ? ",train/loss" : ",train/critic_loss,train/actor_loss", log->csv.stream);
  for (size_t i = 0; config->own && i < NN_MAX_LOSSES && losses[i]; i++)
    fprintf(log->csv.stream, ",train/%s", losses[i]);
  fputs(sizes->choices ? ",rollout/exploration_rate\n" : "\n", log->csv.stream);
  return LEVADA_OK;
}

void rl_log_deinit(rl_log *log) {
  file_writer_discard(&log->csv);
  text_deinit(&log->row);
}

static void write_row(rl_log *log, uint64_t env_steps) {
  const rl_progress *progress = log->progress;
  double seconds = fmax((double)(clock_ns() - log->start_ns) * 1e-9, 1e-9);
  log->row.length = 0;
  text_append(&log->row, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%.3f,%" PRIu64, env_steps, log->episodes,
              (uint64_t)((double)env_steps / seconds), seconds, progress->updates);
  bool played = log->episodes > 0, learned = progress->updates > 0;
  double cells[4 + NN_MAX_LOSSES] = {played ? log->mean_reward : NAN, played ? log->mean_steps : NAN,
                                     learned ? progress->learning_rate : NAN};
  size_t count = 3;
  for (size_t i = 0; i < NN_MAX_LOSSES && log->agent.recipe.loss_names[i]; i++)
    cells[count++] = learned ? progress->losses[i] : NAN;
  if (log->agent.sizes.choices) cells[count++] = rl_exploration_rate(&log->agent, env_steps);
  for (size_t i = 0; i < count; i++) text_append(&log->row, isnan(cells[i]) ? "," : ",%.7g", cells[i]);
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
