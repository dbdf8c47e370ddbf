// The handle of <levada/train.h>, as its files share it: creating.c, training.c, saving.c, resuming.c and results.c.
#ifndef LEVADA_RL_TRAINING_H
#define LEVADA_RL_TRAINING_H

#include "engine/run/checkpoint.h"
#include "workloads/rl/run/run.h"

#include <levada/train.h>

enum { RL_MAX_SEEDS = 256 };

struct levada_training {
  rl_setup setup;   // With the first seed.
  rl_folder folder; // Without a path until a default one is made.
  rl_run *runs;     // One for each seed. A handle that was opened has one, with only a setup, weights and a score.
  size_t run_count;
  bool several; // The folder has one within for each seed, even if there is only one.
  bool trains, overwrite, resumed, ran;
  bool replacing; // The folder still holds another run.
  bool saved;     // It holds this one's policy.
  atomic_bool stop;

  checkpoint checkpoint;
  uint64_t checkpoint_steps;           // Of one seed, in the latest.
  uint64_t saved_ns, saving_ns;        // When that was finished, and how long it took.
  uint64_t first_steps, first_updates; // Of all the seeds, when resuming.
  uint64_t train_ns, eval_ns;

  rl_evaluation evaluation; // Of a handle that was opened.
};

static inline levada_job *training_job(const levada_training *training) {
  return training->trains ? rl_trainer_job(training->runs[0].trainer) : training->evaluation.job;
}

// creating.c

// Destroys the handle if `status` is a failure.
levada_status training_keep_if_ready(levada_status status, levada_training **training);

// Makes the runs and their job, once the handle has its setup, `run_count` and `several`.
levada_status training_prepare(levada_training *training, const levada_settings *options, levada_error *error);

// saving.c

// Makes and takes the folder, and opens the logs.
levada_status training_open_folder(levada_training *training, levada_error *error);

bool training_checkpoint_is_due(const levada_training *training);

// Writes every file of the folder as it should be now. With `checkpoints`, that includes the checkpoint.
levada_status training_save(levada_training *training, bool checkpoints, bool ended, levada_error *error);

// Writes one run's best policy, unless the folder is still another run's.
levada_status training_save_best(levada_training *training, rl_run *run, levada_error *error);

// resuming.c

// Without `state`, only the settings in the checkpoint change.
levada_status training_checkpoint(levada_training *training, bool state, levada_error *error);

// results.c

// Over all the seeds.
uint64_t training_steps(const levada_training *training);
uint64_t training_updates(const levada_training *training);

#endif
