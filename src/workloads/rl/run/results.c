// A handle's figures and texts, by name.
#include "engine/base/error.h"
#include "workloads/rl/run/training.h"

#include <math.h>
#include <string.h>

typedef enum combining { FIRST, SUM, MEAN } combining;

typedef struct figure {
  const char *name;
  combining over_seeds;
  bool known;
  double value;
} figure;

static figure find(const figure *figures, size_t count, const char *name) {
  for (size_t i = 0; i < count; i++)
    if (figures[i].known && strcmp(figures[i].name, name) == 0) return figures[i];
  return (figure){.value = NAN};
}

static figure figure_of(const rl_run *run, const char *name) {
  const rl_config *config = &run->setup.config;
  bool trains = run->trainer, scored = run->score.episodes > 0;
  const figure figures[] = {
      {"seed", FIRST, true, (double)config->seed},
      {"n_timesteps", FIRST, true, (double)config->n_timesteps},
      {"batch_size", FIRST, true, (double)config->batch_size},
      {"env_steps", SUM, trains, trains ? (double)run->pool->steps : 0},
      {"updates", SUM, trains, (double)run->progress.updates},
      {"episodes", SUM, trains, (double)run->log.episodes},
      {"episode_return", MEAN, run->log.episodes > 0, run->log.mean_reward},
      {"best_return", MEAN, run->best, run->best_return},
      {"best_steps", MEAN, run->best, (double)run->best_steps},
      {"eval_episodes", FIRST, scored, (double)run->score.episodes},
      {"eval_steps", SUM, scored, (double)run->score.steps},
      {"eval_return", MEAN, scored, run->score.mean},
      {"eval_return_std", FIRST, scored, run->score.deviation},
  };
  return find(figures, COUNT_OF(figures), name);
}

static double combined(const levada_training *training, const char *name) {
  figure first = figure_of(training->runs, name);
  if (first.over_seeds == FIRST) return first.value;
  for (size_t i = 1; i < training->run_count; i++) first.value += figure_of(&training->runs[i], name).value;
  return first.over_seeds == MEAN ? first.value / (double)training->run_count : first.value;
}

uint64_t training_steps(const levada_training *training) { return (uint64_t)combined(training, "env_steps"); }
uint64_t training_updates(const levada_training *training) { return (uint64_t)combined(training, "updates"); }

static double deviation_of_seeds(const levada_training *training) {
  double mean = combined(training, "eval_return"), squares = 0;
  for (size_t i = 0; i < training->run_count; i++) squares += pow(training->runs[i].score.mean - mean, 2);
  return sqrt(squares / (double)training->run_count);
}

// The run that a name such as "seed-3/updates" speaks of, or null. Moves `*name` past the slash.
static const rl_run *run_named(const levada_training *training, const char **name) {
  size_t length = strcspn(*name, "/");
  for (const rl_run *run = training->runs; (*name)[length] && run < training->runs + training->run_count; run++) {
    rl_label label = rl_seed_label(run->setup.config.seed);
    if (strlen(label.text) != length || strncmp(label.text, *name, length) != 0) continue;
    *name += length + 1;
    return run;
  }
  return NULL;
}

double levada_training_result(const levada_training *training, const char *name) {
  const rl_run *run = run_named(training, &name);
  if (run) return figure_of(run, name).value;
  bool trains = training->trains, scored = training->runs[training->run_count - 1].score.episodes > 0;
  double seconds = (double)training->train_ns / 1e9;
  const figure figures[] = {
      {"seeds", FIRST, training->several, (double)training->run_count},
      {"resumed_steps", FIRST, training->resumed, (double)training->first_steps},
      {"train_seconds", FIRST, trains, seconds},
      {"updates_per_second", FIRST, trains,
       (combined(training, "updates") - (double)training->first_updates) / seconds},
      {"eval_seconds", FIRST, scored, (double)training->eval_ns / 1e9},
      {"eval_return_std", FIRST, training->several, deviation_of_seeds(training)},
  };
  figure whole = find(figures, COUNT_OF(figures), name);
  return whole.name ? whole.value : combined(training, name);
}

const char *levada_training_text(const levada_training *training, const char *name) {
  const rl_run *run = run_named(training, &name);
  if (strcmp(name, "plan") == 0) return levada_job_plan(training_job(training));
  if (strcmp(name, "algorithm") == 0) return rl_config_algorithm(&training->setup.config);
  if (strcmp(name, "environment") == 0) return training->setup.env->name;
  if (strcmp(name, "out") != 0 || !training->saved) return NULL;
  return run && training->several ? run->folder.path : training->folder.path;
}

bool levada_training_placement(const levada_training *training, size_t index, const char **out_actor,
                               const char **out_device) {
  if (training->trains) return rl_trainer_placement(training->runs[0].trainer, index, out_actor, out_device);
  return levada_job_placement(training_job(training), index, out_actor, out_device);
}
