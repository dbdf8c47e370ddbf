// <levada/train.h>: a run from its settings to its folder and its score.
#include <levada/train.h>

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "workloads/rl/gym/gym.h"
#include "workloads/rl/run/briefing.h"
#include "workloads/rl/run/evaluation.h"
#include "workloads/rl/run/folder.h"
#include "workloads/rl/run/log.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { PROGRESS_INTERVAL_NS = 100000000 };

struct levada_training {
  rl_setup setup;
  rl_folder folder; // Without a path until a default one is made.
  bool overwrite, ran, saved, scored;
  atomic_bool stop;
  levada_tensors *weights;

  rl_env_pool *pool; // These are unused in a handle that was opened.
  rl_trainer *trainer;
  text config_text;
  rl_progress progress;
  rl_log log;
  uint64_t train_ns;

  rl_evaluation evaluation;
  uint64_t eval_ns;
};

void levada_training_destroy(levada_training *training) {
  if (!training) return;
  rl_evaluation_deinit(&training->evaluation);
  rl_trainer_destroy(training->trainer);
  rl_env_pool_destroy(training->pool);
  rl_log_deinit(&training->log);
  text_deinit(&training->config_text);
  levada_tensors_destroy(training->weights);
  rl_folder_deinit(&training->folder);
  rl_setup_deinit(&training->setup);
  free(training);
}

static levada_status keep_if_ready(levada_status status, levada_training **training) {
  if (status == LEVADA_OK) return status;
  levada_training_destroy(*training);
  *training = NULL;
  return status;
}

static levada_status choose_folder(levada_training *training, const levada_settings *options, levada_error *error) {
  const char *out = levada_settings_get(options, "out");
  TRY(settings_truth(options, "overwrite", &training->overwrite, error));
  if (!out) return LEVADA_OK;
  TRY(rl_folder_init(&training->folder, out, error));
  return rl_folder_check(&training->folder, training->overwrite, error);
}

// Creates the trainer; or with `out_report`, only plans its job.
static levada_status brief_engine(levada_training *training, const levada_settings *options, char **out_report,
                                  levada_error *error) {
  const rl_config *config = &training->setup.config;
  rl_env_pool *pool = training->pool;
  levada_settings *for_job = NULL;
  rl_briefing briefing;
  levada_status status = rl_briefing_init(&briefing, &training->setup, pool, error);
  if (status == LEVADA_OK)
    status = settings_without(options, (const char *[]){"config", "out", "overwrite", NULL}, &for_job, error);
  if (status == LEVADA_OK)
    status = out_report ? rl_briefing_report(&briefing, for_job, out_report, error)
                        : rl_trainer_create(config, &pool->sizes, rl_env_pool_actor(pool), &briefing.brief, for_job,
                                            &training->trainer, error);
  rl_briefing_deinit(&briefing);
  levada_settings_destroy(for_job);
  return status;
}

static levada_status prepare(levada_training *training, const levada_settings *options, levada_error *error) {
  const rl_setup *setup = &training->setup;
  TRY(choose_folder(training, options, error));
  TRY(rl_env_pool_create(setup->env, setup->env_settings, &setup->config, STREAM_ENV, &training->pool, error));
  TRY(rl_setup_format(setup, &training->config_text, error));
  training->pool->on_episode = rl_log_episode;
  training->pool->on_episode_context = &training->log;
  TRY(levada_tensors_create(&training->weights, error));
  return brief_engine(training, options, NULL, error);
}

static levada_status set_up(const levada_catalogue *catalogue, const char *algorithm, const char *env,
                            const levada_settings *settings, const levada_settings *options,
                            levada_training **out_training, levada_error *error) {
  *out_training = NULL;
  if (!catalogue || !algorithm || !env) {
    levada_fail(error, LEVADA_INVALID, "training needs a catalogue, an algorithm and an environment");
    return LEVADA_INVALID;
  }
  *out_training = calloc(1, sizeof **out_training);
  if (!*out_training) return fail_memory(error, "a training run");
  TRY(rl_setup_init(&(*out_training)->setup, catalogue, algorithm, env, levada_settings_get(options, "config"),
                    settings, error));
  rl_gym_attend((*out_training)->setup.gym, options, &(*out_training)->stop);
  return LEVADA_OK;
}

levada_status levada_training_create(const levada_catalogue *catalogue, const char *algorithm, const char *env,
                                     const levada_settings *settings, const levada_settings *options,
                                     levada_training **out_training, levada_error *error) {
  levada_status status = set_up(catalogue, algorithm, env, settings, options, out_training, error);
  if (status == LEVADA_OK) status = prepare(*out_training, options, error);
  return keep_if_ready(status, out_training);
}

levada_status levada_training_plan(const levada_catalogue *catalogue, const char *algorithm, const char *env,
                                   const levada_settings *settings, const levada_settings *options, char **out_json,
                                   levada_error *error) {
  *out_json = NULL;
  levada_training *training = NULL;
  levada_status status = set_up(catalogue, algorithm, env, settings, options, &training, error);
  if (status == LEVADA_OK) {
    const rl_setup *setup = &training->setup;
    status = rl_env_pool_create(setup->env, setup->env_settings, &setup->config, STREAM_ENV, &training->pool, error);
  }
  if (status == LEVADA_OK) status = brief_engine(training, options, out_json, error);
  levada_training_destroy(training);
  return status;
}

static levada_status check_eval_settings(const levada_settings *settings, levada_error *error) {
  const char *key = NULL, *value = NULL;
  for (size_t i = 0; settings_entry(settings, i, &key, &value); i++)
    if (strcmp(key, "eval_episodes") != 0 && strcmp(key, "seed") != 0 && strncmp(key, "env.", 4) != 0)
      return levada_fail(error, LEVADA_INVALID,
                         "an evaluation has no setting '%.80s': only eval_episodes, seed and env.NAME", key);
  int64_t episodes = 0;
  if (!levada_settings_get(settings, "eval_episodes")) return LEVADA_OK;
  return levada_settings_integer(settings, "eval_episodes", 1, RL_MAX_EVAL_EPISODES, &episodes, error);
}

static levada_status open_run(levada_training *training, const levada_catalogue *catalogue, const char *path,
                              const levada_settings *settings, const levada_settings *options, levada_error *error) {
  TRY(check_eval_settings(settings, error));
  TRY(rl_folder_init(&training->folder, path, error));
  TRY(rl_setup_open(&training->setup, catalogue, training->folder.files[RUN_CONFIG], settings, error));
  rl_gym_attend(training->setup.gym, options, &training->stop);
  if (training->setup.config.eval_episodes == 0) training->setup.config.eval_episodes = RL_EVAL_EPISODES;
  const char *policy = training->folder.files[RUN_POLICY];
  TRY(levada_tensors_read(policy, &training->weights, error));
  training->saved = true;
  return rl_evaluation_init(&training->evaluation, &training->setup, training->weights, policy, options,
                            &training->stop, error);
}

levada_status levada_training_open(const levada_catalogue *catalogue, const char *folder,
                                   const levada_settings *settings, const levada_settings *options,
                                   levada_training **out_training, levada_error *error) {
  *out_training = NULL;
  if (!catalogue || !folder) return levada_fail(error, LEVADA_INVALID, "opening a run needs a catalogue and a folder");
  *out_training = calloc(1, sizeof **out_training);
  if (!*out_training) return fail_memory(error, "a training run");
  return keep_if_ready(open_run(*out_training, catalogue, folder, settings, options, error), out_training);
}

static levada_status start_folder(levada_training *training, levada_error *error) {
  rl_folder *folder = &training->folder;
  TRY(folder->path ? rl_folder_make(folder, training->overwrite, error)
                   : rl_folder_make_new(folder, &training->setup, error));
  return rl_log_open(&training->log, folder->files[RUN_PROGRESS], &training->setup.config, &training->pool->sizes,
                     &training->progress, error);
}

typedef struct reporter {
  levada_training *training;
  levada_training_progress *report;
  void *context;
  pthread_t caller;
  uint64_t start_ns, reported_ns;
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

static levada_status advance_to_end(levada_training *training, levada_training_progress *report, void *context,
                                    levada_error *error) {
  reporter reports = {training, report, context, pthread_self(), clock_ns()};
  training->pool->on_step = report && training->setup.config.lag > 0 ? report_step : NULL;
  training->pool->on_step_context = &reports;
  levada_status status = LEVADA_OK;
  for (bool ended = false; !ended;) {
    rl_progress progress = training->progress; // The log reads the old one during the advance.
    status = rl_trainer_advance(training->trainer, &progress, error);
    training->progress = progress;
    if (status == LEVADA_OK) status = rl_log_check(&training->log, error);
    ended = status != LEVADA_OK || progress.done;
    report_if_due(&reports, ended);
  }
  training->pool->on_step = NULL;
  training->pool->on_step_context = NULL;
  if (status != LEVADA_INTERRUPTED) return status;
  return levada_fail(error, status, "interrupted after %" PRIu64 " of %" PRIu64 " steps", training->pool->steps,
                     training->setup.config.n_timesteps);
}

static levada_status save_plan(levada_training *training, levada_error *error) {
  const char *path = training->folder.files[RUN_PLAN];
  levada_job *job = rl_trainer_job(training->trainer);
  job_note_rate(job, (double)training->progress.updates / ((double)training->train_ns / 1e9));
  const char *json = levada_job_plan(job);
  return json ? file_write(path, json, strlen(json), error) : fail_memory(error, path);
}

// The policy goes first: if it cannot be written, a run that is being replaced stays whole.
static levada_status save(levada_training *training, levada_error *error) {
  char *const *files = training->folder.files;
  TRY(rl_trainer_policy(training->trainer, training->weights, error));
  TRY(levada_tensors_write(training->weights, files[RUN_POLICY], error));
  TRY(file_write(files[RUN_CONFIG], training->config_text.data, training->config_text.length, error));
  training->saved = true;
  text picture = {0};
  rl_curve_draw(&training->log.curve, &training->setup, training->pool->steps, &picture);
  levada_status status = picture.failed ? fail_memory(error, files[RUN_CURVE])
                                        : file_write(files[RUN_CURVE], picture.data, picture.length, error);
  text_deinit(&picture);
  TRY(status);
  TRY(rl_log_close(&training->log, training->pool->steps, error));
  TRY(save_plan(training, error));
  return levada_job_finish(rl_trainer_job(training->trainer), error);
}

static levada_status train(levada_training *training, levada_training_progress *report, void *context,
                           levada_error *error) {
  TRY(start_folder(training, error));
  levada_status status = advance_to_end(training, report, context, error);
  if (status == LEVADA_OK) return save(training, error);
  levada_error saving;
  if (save(training, &saving) == LEVADA_OK || strcmp(saving.message, error->message) == 0) return status;
  return levada_fail(error, status, "%s; then, while saving: %s", error->message, saving.message);
}

static levada_status evaluate(levada_training *training, levada_error *error) {
  if (!training->evaluation.job)
    TRY(rl_evaluation_init(&training->evaluation, &training->setup, training->weights, "the policy", NULL,
                           &training->stop, error));
  uint64_t start_ns = clock_ns();
  levada_status status = rl_evaluation_run(&training->evaluation, error);
  training->eval_ns = clock_ns() - start_ns;
  training->scored = status == LEVADA_OK;
  return status == LEVADA_INTERRUPTED ? levada_fail(error, status, "interrupted") : status;
}

levada_status levada_training_run(levada_training *training, levada_training_progress *progress, void *context,
                                  levada_error *error) {
  if (training->ran) return levada_fail(error, LEVADA_INVALID, "this handle has already run: create another");
  training->ran = true;
  levada_error cause = {0};
  levada_status status = training->trainer ? train(training, progress, context, &cause) : LEVADA_OK;
  const char *stage = "";
  if (status == LEVADA_OK && training->setup.config.eval_episodes > 0) {
    stage = "while evaluating: ";
    status = evaluate(training, &cause);
  }
  if (status == LEVADA_OK) return status;
  if (!training->trainer || !training->saved) return levada_fail(error, status, "%s", cause.message);
  return levada_fail(error, status, "%s%s; the last good policy is in %s", stage, cause.message,
                     training->folder.files[RUN_POLICY]);
}

void levada_training_stop(levada_training *training) {
  atomic_store(&training->stop, true);
  if (training->trainer) levada_job_stop(rl_trainer_job(training->trainer));
}

double levada_training_result(const levada_training *training, const char *name) {
  const rl_config *config = &training->setup.config;
  const rl_evaluation *evaluation = &training->evaluation;
  bool trains = training->trainer, scored = training->scored;
  const struct {
    const char *name;
    bool known;
    double value;
  } results[] = {
      {"seed", true, (double)config->seed},
      {"n_timesteps", true, (double)config->n_timesteps},
      {"batch_size", true, (double)config->batch_size},
      {"env_steps", trains, trains ? (double)training->pool->steps : 0},
      {"updates", trains, (double)training->progress.updates},
      {"episodes", trains, (double)training->log.episodes},
      {"train_seconds", trains, (double)training->train_ns / 1e9},
      {"episode_return", training->log.episodes > 0, training->log.mean_reward},
      {"eval_episodes", scored, (double)config->eval_episodes},
      {"eval_steps", scored, scored ? (double)evaluation->pool->steps : 0},
      {"eval_seconds", scored, (double)training->eval_ns / 1e9},
      {"eval_return", scored, evaluation->mean},
      {"eval_return_std", scored, scored ? sqrt(evaluation->squares / (double)config->eval_episodes) : 0},
  };
  for (size_t i = 0; i < COUNT_OF(results); i++)
    if (results[i].known && strcmp(results[i].name, name) == 0) return results[i].value;
  return NAN;
}

static levada_job *job_of(const levada_training *training) {
  return training->trainer ? rl_trainer_job(training->trainer) : training->evaluation.job;
}

const char *levada_training_text(const levada_training *training, const char *name) {
  if (strcmp(name, "plan") == 0) return levada_job_plan(job_of(training));
  if (strcmp(name, "algorithm") == 0) return rl_config_algorithm(&training->setup.config);
  if (strcmp(name, "environment") == 0) return training->setup.env->name;
  return strcmp(name, "out") == 0 && training->saved ? training->folder.path : NULL;
}

bool levada_training_placement(const levada_training *training, size_t index, const char **out_actor,
                               const char **out_device) {
  return levada_job_placement(job_of(training), index, out_actor, out_device);
}
