// What a run records as it goes: progress.csv, written row by row, and the points of the curve.
#ifndef LEVADA_RL_LOG_H
#define LEVADA_RL_LOG_H

#include "engine/base/file.h"
#include "workloads/rl/agent/agent.h"
#include "workloads/rl/env_pool.h"
#include "workloads/rl/run/curve.h"

enum { RL_LOG_WINDOW = 100 };

// Starts as `{0}`.
typedef struct rl_log {
  rl_agent agent; // For the exploration rate at the very step of a row.
  const rl_progress *progress;
  uint64_t start_ns, episodes;
  rl_episode recent[RL_LOG_WINDOW];
  double mean_reward, mean_steps; // Of `recent`.
  rl_curve curve;
  file_writer csv;
  text row;
  int write_errno;
} rl_log;

// Rows take their losses and counts of updates from `*progress`, which the owner keeps current.
levada_status rl_log_open(rl_log *log, const char *path, const rl_config *config, const rl_sizes *sizes,
                          const rl_progress *progress, levada_error *error);
void rl_log_deinit(rl_log *log);

// A pool's `on_episode`, with a log as its context.
void rl_log_episode(void *context, const rl_episode *episode, uint64_t env_steps);

// Fails once a row could not be written.
levada_status rl_log_check(const rl_log *log, levada_error *error);

// Adds the last row, and puts the file in its place.
levada_status rl_log_close(rl_log *log, uint64_t env_steps, levada_error *error);

#endif
