// One seed's part of a training job: its environments, trainer, log, folder and scores.
#ifndef LEVADA_RL_RUN_H
#define LEVADA_RL_RUN_H

#include "workloads/rl/run/evaluation.h"
#include "workloads/rl/run/log.h"

// Of greedy episodes.
typedef struct rl_score {
  double mean, deviation;
  uint64_t episodes, steps; // No episodes: there is no score.
} rl_score;

// Starts as `{0}`, and must not move afterwards.
typedef struct rl_run {
  rl_setup setup; // A copy of the job's, which keeps what that points to, with this run's seed.
  text config_text;
  rl_folder folder;
  rl_env_pool *pool;
  rl_trainer *trainer;
  rl_progress progress;
  rl_log log;
  levada_tensors *weights; // As last published.
  rl_score score;

  uint64_t evaluated_steps; // When it was last evaluated while training.
  levada_tensors *best;     // Null before that.
  double best_return;
  uint64_t best_steps;
} rl_run;

// Makes the environments. Call rl_run_deinit also after a failure.
levada_status rl_run_init(rl_run *run, const rl_setup *setup, uint64_t seed, levada_error *error);
void rl_run_deinit(rl_run *run);

// Writes the policy and its settings. The policy goes first: if it cannot be written, a run that is being replaced
// stays whole.
levada_status rl_run_publish_policy(rl_run *run, levada_error *error);
// Writes the curve, and the log as rl_log_publish does.
levada_status rl_run_publish_log(rl_run *run, bool ended, levada_error *error);
// Writes the best policy so far, if there is one, into a run folder of its own.
levada_status rl_run_publish_best(rl_run *run, levada_error *error);

// The steps at which the next evaluation is due; UINT64_MAX for never.
uint64_t rl_run_next_evaluation(const rl_run *run);
// Scores and logs the present policy, and keeps it if it is the best. Setting `*stop` interrupts these two.
levada_status rl_run_evaluate(rl_run *run, const atomic_bool *stop, levada_error *error);
// Gives the published policy its final score.
levada_status rl_run_score(rl_run *run, const atomic_bool *stop, levada_error *error);

rl_score rl_score_of(const rl_evaluation *evaluation);

// All that is not the job's. Load it after the job, and before the log is opened.
levada_status rl_run_save(rl_run *run, levada_tensors *tensors, levada_error *error);
levada_status rl_run_load(rl_run *run, const levada_tensors *tensors, levada_error *error);

#endif
