// Making a handle: for a new run, for its plan alone, or to score a saved one.
#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "workloads/rl/gym/gym.h"
#include "workloads/rl/run/briefing.h"
#include "workloads/rl/run/training.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The first run's trainer has the job, and so goes before the others.
void levada_training_destroy(levada_training *training) {
  if (!training) return;
  rl_evaluation_deinit(&training->evaluation);
  for (size_t i = 0; training->runs && i < training->run_count; i++) {
    const char *events = training->runs[i].log.events.path;
    if (training->replacing && events) unlink(events);
    rl_run_deinit(&training->runs[i]);
  }
  free(training->runs);
  checkpoint_deinit(&training->checkpoint);
  rl_folder_deinit(&training->folder);
  rl_setup_deinit(&training->setup);
  free(training);
}

levada_status training_keep_if_ready(levada_status status, levada_training **training) {
  if (status == LEVADA_OK) return status;
  levada_training_destroy(*training);
  *training = NULL;
  return status;
}

// A whole number of at most 15 digits, which is a valid seed. Returns what follows it, or null.
static const char *read_seed(const char *digits, uint64_t *out_seed) {
  size_t length = strspn(digits, "0123456789");
  *out_seed = strtoull(digits, NULL, 10);
  return length > 0 && length <= 15 ? digits + length : NULL;
}

static levada_status choose_seeds(levada_training *training, const levada_settings *settings,
                                  const levada_settings *options, levada_error *error) {
  const char *range = levada_settings_get(options, "seeds");
  training->run_count = 1;
  training->several = range;
  if (!range) return LEVADA_OK;
  uint64_t first = 0, last = 0;
  const char *rest = read_seed(range, &first);
  rest = rest && *rest == '-' ? read_seed(rest + 1, &last) : NULL;
  if (!rest || *rest || last < first || last - first >= RL_MAX_SEEDS)
    return levada_fail(error, LEVADA_INVALID, "seeds is '%.60s': expected FIRST-LAST, such as 0-9, for up to %d seeds",
                       range, RL_MAX_SEEDS);
  if (levada_settings_get(settings, "seed"))
    return levada_fail(error, LEVADA_INVALID, "both seed and seeds are given: leave out one of the two");
  if (training->setup.config.train_freq_in_episodes && last > first)
    return levada_fail(error, LEVADA_INVALID,
                       "train_freq counts episodes, so seeds cannot keep in step: give it in steps, or run one seed");
  training->setup.config.seed = first;
  training->run_count = last - first + 1;
  return LEVADA_OK;
}

// With `overwrite`, the seeds' folders must be free to take too.
static levada_status check_folder(const levada_training *training, levada_error *error) {
  TRY(rl_folder_check(&training->folder, &training->setup.config, training->overwrite, error));
  levada_status status = LEVADA_OK;
  for (size_t i = 0; status == LEVADA_OK && training->several && i < training->run_count; i++) {
    rl_folder own = {0};
    status =
        rl_folder_init_within(&own, training->folder.path, rl_seed_label(training->setup.config.seed + i).text, error);
    if (status == LEVADA_OK) status = rl_folder_check(&own, &training->setup.config, true, error);
    rl_folder_deinit(&own);
  }
  return status;
}

static levada_status choose_folder(levada_training *training, const levada_settings *options, levada_error *error) {
  const char *out = levada_settings_get(options, "out");
  TRY(settings_truth(options, "overwrite", &training->overwrite, error));
  if (!out) return LEVADA_OK;
  TRY(rl_folder_init(&training->folder, out, error));
  return check_folder(training, error);
}

static levada_status create_runs(levada_training *training, size_t count, const levada_settings *options,
                                 levada_error *error) {
  rl_gym_attend(training->setup.gym, options, &training->stop);
  training->runs = calloc(training->run_count, sizeof *training->runs);
  if (!training->runs) return fail_memory(error, "a training run");
  for (size_t i = 0; i < count; i++)
    TRY(rl_run_init(&training->runs[i], &training->setup, training->setup.config.seed + i, error));
  return LEVADA_OK;
}

static levada_status start_trainers(levada_training *training, const job_brief *brief, const levada_settings *options,
                                    levada_error *error) {
  rl_trainer *trainers[RL_MAX_SEEDS];
  for (size_t i = 0; i < training->run_count; i++) {
    rl_run *run = &training->runs[i];
    TRY(rl_trainer_prepare(&run->setup.config, &run->pool->sizes, rl_env_pool_actor(run->pool), &run->trainer, error));
    rl_log_init(&run->log, &run->setup.config, &run->pool->sizes, &run->progress);
    run->pool->on_episode = rl_log_episode; // Not sooner: verifying a plan ends episodes, and has no log.
    run->pool->on_episode_context = &run->log;
    trainers[i] = run->trainer;
  }
  return rl_trainers_start(trainers, training->run_count, brief, options, error);
}

// Creates the job; or with `out_report`, only plans it.
static levada_status brief_engine(levada_training *training, const levada_settings *options, char **out_report,
                                  levada_error *error) {
  levada_settings *for_job = NULL;
  rl_briefing briefing;
  levada_status status =
      rl_briefing_init(&briefing, &training->setup, training->runs[0].pool, training->run_count, error);
  if (status == LEVADA_OK)
    status = settings_without(options, (const char *[]){"config", "out", "overwrite", "seeds", NULL}, &for_job, error);
  if (status == LEVADA_OK)
    status = out_report ? rl_briefing_report(&briefing, for_job, out_report, error)
                        : start_trainers(training, &briefing.brief, for_job, error);
  rl_briefing_deinit(&briefing);
  levada_settings_destroy(for_job);
  return status;
}

levada_status training_prepare(levada_training *training, const levada_settings *options, levada_error *error) {
  training->trains = true;
  TRY(create_runs(training, training->run_count, options, error));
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
  return choose_seeds(*out_training, settings, options, error);
}

levada_status levada_training_create(const levada_catalogue *catalogue, const char *algorithm, const char *env,
                                     const levada_settings *settings, const levada_settings *options,
                                     levada_training **out_training, levada_error *error) {
  levada_status status = set_up(catalogue, algorithm, env, settings, options, out_training, error);
  if (status == LEVADA_OK) status = choose_folder(*out_training, options, error);
  if (status == LEVADA_OK) status = training_prepare(*out_training, options, error);
  return training_keep_if_ready(status, out_training);
}

levada_status levada_training_plan(const levada_catalogue *catalogue, const char *algorithm, const char *env,
                                   const levada_settings *settings, const levada_settings *options, char **out_json,
                                   levada_error *error) {
  *out_json = NULL;
  levada_training *training = NULL;
  levada_status status = set_up(catalogue, algorithm, env, settings, options, &training, error);
  if (status == LEVADA_OK) status = create_runs(training, 1, options, error);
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
  TRY(rl_folder_check_single(&training->folder, training->setup.config.seed, error));
  if (training->setup.config.eval_episodes == 0) training->setup.config.eval_episodes = RL_EVAL_EPISODES;
  training->run_count = 1;
  TRY(create_runs(training, 0, options, error));
  rl_run *run = training->runs;
  run->setup = training->setup;
  const char *policy = training->folder.files[RUN_POLICY];
  TRY(levada_tensors_read(policy, &run->weights, error));
  training->saved = true;
  return rl_evaluation_init(&training->evaluation, &training->setup, run->weights, policy, options, &training->stop,
                            error);
}

levada_status levada_training_open(const levada_catalogue *catalogue, const char *folder,
                                   const levada_settings *settings, const levada_settings *options,
                                   levada_training **out_training, levada_error *error) {
  *out_training = NULL;
  if (!catalogue || !folder) return levada_fail(error, LEVADA_INVALID, "opening a run needs a catalogue and a folder");
  *out_training = calloc(1, sizeof **out_training);
  if (!*out_training) return fail_memory(error, "a training run");
  return training_keep_if_ready(open_run(*out_training, catalogue, folder, settings, options, error), out_training);
}
