// Running a handle: training, with its evaluations and checkpoints, and then the final score.
#include "workloads/rl/run/training.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/run/job.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

enum { PROGRESS_INTERVAL_NS = 100000000, FLUSH_INTERVAL_NS = 1000000000 };

typedef struct reporter {
  levada_training *training;
  levada_training_progress *report;
  void *context;
  pthread_t caller;
  uint64_t start_ns, reported_ns, flushed_ns;
} reporter;

static void report_if_due(reporter *self, bool ended) {
  levada_training *training = self->training;
  training->train_ns = clock_ns() - self->start_ns;
  if (!self->report || (!ended && training->train_ns - self->reported_ns < PROGRESS_INTERVAL_NS)) return;
  self->reported_ns = training->train_ns;
  self->report(self->context, training);
}

// With lag an advance is many rounds long, so reports are also made between steps.
static void report_step(void *context) {
  reporter *self = context;
  if (pthread_equal(pthread_self(), self->caller)) report_if_due(self, false);
}

static levada_status advance(reporter *reports, levada_error *error) {
  levada_training *training = reports->training;
  if (atomic_load(&training->stop)) return LEVADA_INTERRUPTED;
  uint64_t every = training->setup.config.checkpoint_freq, until = rl_run_next_evaluation(training->runs);
  if (every) until = size_min(until, (training->runs[0].progress.env_steps / every + 1) * every);
  levada_status status = rl_trainer_run(training->runs[0].trainer, until, error);
  bool flushes = training->train_ns - reports->flushed_ns >= FLUSH_INTERVAL_NS;
  if (flushes) reports->flushed_ns = training->train_ns;
  for (rl_run *run = training->runs; run < training->runs + training->run_count; run++) {
    levada_error *first = status == LEVADA_OK ? error : NULL;
    levada_status read = rl_trainer_observe(run->trainer, &run->progress, first);
    if (read == LEVADA_OK) read = rl_log_check(&run->log, flushes, first);
    if (status == LEVADA_OK) status = read;
  }
  return status;
}

// An interruption may come between two seeds, so each knows whether it is due.
static levada_status evaluate_if_due(levada_training *training, levada_error *error) {
  for (rl_run *run = training->runs; run < training->runs + training->run_count; run++) {
    if (run->progress.settled_steps < rl_run_next_evaluation(run)) continue;
    levada_error cause;
    if (rl_run_evaluate(run, &training->stop, &cause) != LEVADA_OK)
      return levada_fail(error, cause.status, "while evaluating at step %" PRIu64 ": %s", run->progress.env_steps,
                         cause.message);
    if (run->best_steps == run->evaluated_steps) TRY(training_save_best(training, run, error));
  }
  return LEVADA_OK;
}

static levada_status advance_to_end(reporter *reports, levada_error *error) {
  levada_training *training = reports->training;
  for (;;) {
    TRY(evaluate_if_due(training, error));
    if (training->runs[0].progress.done) return LEVADA_OK;
    if (training_checkpoint_is_due(training)) TRY(training_save(training, true, false, error));
    TRY(advance(reports, error));
    report_if_due(reports, false);
  }
}

static levada_status train(levada_training *training, levada_training_progress *report, void *context,
                           levada_error *error) {
  TRY(training_open_folder(training, error));
  reporter reports = {training, report, context, pthread_self(), clock_ns()};
  rl_env_pool *pool = training->runs[0].pool;
  pool->on_step = report && training->setup.config.lag > 0 && training->run_count == 1 ? report_step : NULL;
  pool->on_step_context = &reports;
  levada_status status = advance_to_end(&reports, error);
  pool->on_step = NULL;
  pool->on_step_context = NULL;
  report_if_due(&reports, true);
  if (status == LEVADA_INTERRUPTED)
    levada_fail(error, status, "interrupted after %" PRIu64 " of %" PRIu64 " steps", pool->steps,
                training->setup.config.n_timesteps);
  // After a failed write the log may lack rows, and the disk has most likely no room for another checkpoint.
  bool sound = status != LEVADA_IO && !job_has_failed(training_job(training));
  if (status == LEVADA_OK) return training_save(training, sound, true, error);
  levada_error saving;
  levada_status saved = training_save(training, sound, true, &saving);
  if (saved == LEVADA_OK || (saved == LEVADA_IO && status == LEVADA_IO) || strcmp(saving.message, error->message) == 0)
    return status;
  return levada_fail(error, status, "%s; then, while saving: %s", error->message, saving.message);
}

static levada_status score(levada_training *training, levada_error *error) {
  uint64_t start_ns = clock_ns();
  levada_status status = training->trains ? LEVADA_OK : rl_evaluation_run(&training->evaluation, error);
  if (status == LEVADA_OK && !training->trains) training->runs[0].score = rl_score_of(&training->evaluation);
  for (size_t i = 0; status == LEVADA_OK && training->trains && i < training->run_count; i++)
    status = rl_run_score(&training->runs[i], &training->stop, error);
  training->eval_ns = clock_ns() - start_ns;
  return status == LEVADA_INTERRUPTED ? levada_fail(error, status, "interrupted") : status;
}

// As one word of a command.
static void append_for_shell(text *out, const char *word) {
  for (const char *at = word; *at; at++)
    text_append(out, *at == '\n' ? "\"%c\"" : strchr(" \t!\"#$&'()*;<>?[\\]^`{|}~", *at) ? "\\%c" : "%c", *at);
}

// Says what is left of a run that did not get to its end.
static levada_status fail_with_remains(const levada_training *training, const char *stage, const levada_error *cause,
                                       levada_error *error) {
  text remains = {0};
  if (training->trains && training->saved)
    text_append(&remains, "; the last good policy is in %s%s", training->runs[0].folder.files[RUN_POLICY],
                training->run_count > 1 ? ", and likewise for the other seeds" : "");
  if (training->checkpoint.number > 0 && !*stage) {
    text_append(&remains, "; 'levada train --resume ");
    append_for_shell(&remains, training->folder.path);
    text_append(&remains, "' goes on from step %" PRIu64, training->checkpoint_steps);
  }
  levada_fail(error, cause->status, "%s%s%s", stage, cause->message, remains.data ? remains.data : "");
  text_deinit(&remains);
  return cause->status;
}

levada_status levada_training_run(levada_training *training, levada_training_progress *progress, void *context,
                                  levada_error *error) {
  if (training->ran) return levada_fail(error, LEVADA_INVALID, "this handle has already run: create another");
  training->ran = true;
  levada_error cause = {0};
  cause.status = training->trains ? train(training, progress, context, &cause) : LEVADA_OK;
  rl_folder_unlock(&training->folder);
  if (cause.status != LEVADA_OK) return fail_with_remains(training, "", &cause, error);
  cause.status = training->setup.config.eval_episodes > 0 ? score(training, &cause) : LEVADA_OK;
  if (cause.status == LEVADA_OK) return LEVADA_OK;
  return fail_with_remains(training, training->trains ? "while evaluating: " : "", &cause, error);
}

// Each part of a job stops at an iteration of its own, so several seeds go on to the end of the advance.
void levada_training_stop(levada_training *training) {
  atomic_store(&training->stop, true);
  if (training->trains && training->run_count == 1) levada_job_stop(training_job(training));
}
