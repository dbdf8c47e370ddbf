#include "cli/cli.h"

#include <stdio.h>

enum { KEY_CONFIG = FIRST_COMMAND_KEY, KEY_STEPS, KEY_SEED, KEY_LAG, KEY_OUT, KEY_OVERWRITE };

static const struct argp_option options[] = {
    {"config", KEY_CONFIG, "FILE|none", 0,
     "Take the settings from a file of RL Baselines3 Zoo or a run's config.yml, in place of the preset; none for "
     "Stable-Baselines3's defaults"},
    {"steps", KEY_STEPS, "N", 0, "Train for N environment steps (n_timesteps)"},
    {"seed", KEY_SEED, "S", 0, "Seed the run; by default a seed is picked and recorded"},
    {"lag", KEY_LAG, "N", 0,
     "Act with weights that are N rounds old, so that collecting overlaps learning; 0 by default"},
    {"out", KEY_OUT, "DIR", 0, "Write the run here; by default a new folder under runs/"},
    {"overwrite", KEY_OVERWRITE, NULL, 0, "Replace a run that is already in DIR"},
    {0},
};

static const char help[] =
    "Trains an agent and writes a run folder. ALGO is dqn, ddpg, td3 or sac; 'levada actors' lists the "
    "environments. Settings have Stable-Baselines3's names.\v"
    "Examples:\n"
    "  levada train dqn CartPole-v1\n"
    "  levada train ddpg Pendulum-v1 --seed 1 --out pendulum --device cuda\n"
    "  levada train dqn Acrobot-v1 --config dqn.yml --set 'net_arch=[64,64]'\n"
    "  levada train dqn MyGame-v0 --load my_game.so --set env.level=3";

static error_t parse_flag(int key, char *value, struct argp_state *state) {
  const cli *app = state->input;
  switch (key) {
  case KEY_CONFIG: return flags_set(state, app->options, "config", value);
  case KEY_OUT: return flags_set(state, app->options, "out", value);
  case KEY_OVERWRITE: return flags_set(state, app->options, "overwrite", "true");
  case KEY_STEPS: return flags_set(state, app->settings, "n_timesteps", value);
  case KEY_LAG: return flags_set(state, app->settings, "lag", value);
  case KEY_SEED: return flags_set(state, app->settings, "seed", value);
  default: return ARGP_ERR_UNKNOWN;
  }
}

const struct argp training_argp = {options, parse_flag};

static error_t parse(int key, char *value, struct argp_state *state) {
  return flags_take_words(key, value, state, 2, 2);
}

static void announce(const levada_training *training) {
  fprintf(stderr, "Training %s on %s for %.0f steps with seed %.0f (", levada_training_text(training, "algorithm"),
          levada_training_text(training, "environment"), levada_training_result(training, "n_timesteps"),
          levada_training_result(training, "seed"));
  const char *actor = NULL, *device = NULL;
  for (size_t i = 0; levada_training_placement(training, i, &actor, &device); i++)
    fprintf(stderr, "%s%s: %s", i ? ", " : "", actor, device);
  fputs(")\n", stderr);
}

static json_t *results_json(const cli *app, const levada_training *training, double startup_seconds,
                            const levada_error *error) {
  double updates = levada_training_result(training, "updates");
  double seconds = levada_training_result(training, "train_seconds");
  double samples = updates * levada_training_result(training, "batch_size");
  json_t *object = running_json(app, training, startup_seconds, "updates", updates, seconds, error);
  json_object_set_new(object, "train_seconds", json_figure(seconds));
  json_object_set_new(object, "env_steps", json_count(levada_training_result(training, "env_steps")));
  json_object_set_new(object, "updates", json_count(updates));
  json_object_set_new(object, "episodes", json_count(levada_training_result(training, "episodes")));
  json_object_set_new(object, "samples_per_second", json_figure(samples / seconds));
  return object;
}

static void print_results(const levada_training *training) {
  printf("Trained for %.0f steps and %.0f updates in %.2f s\nSaved in %s\n",
         levada_training_result(training, "env_steps"), levada_training_result(training, "updates"),
         levada_training_result(training, "train_seconds"), levada_training_text(training, "out"));
  running_print_score(training);
}

int command_train(cli *app, int argc, char **argv) {
  const struct argp_child children[] = {{&training_argp, 0, "Training:", 1}, job_flags[0], job_flags[1], {0}};
  const struct argp command = {NULL, parse, "ALGO ENV", help, children};
  flags_parse(app, &command, argc, argv);
  levada_error error = {0};
  levada_training *training = NULL;
  levada_status created = levada_training_create(app->catalogue, app->words[0], app->words[1], app->settings,
                                                 app->options, &training, &error);
  if (created != LEVADA_OK) return report_failure(app, error.message, refusal_status(created));
  running_catch_signals(training);
  double startup_seconds = clock_seconds() - app->start_seconds;
  json_t *plan = running_plan(training);
  print_warnings(plan);
  json_decref(plan);
  if (!app->quiet) announce(training);
  int status = running_to_end(app, training, &error);
  if (app->json)
    status = print_json(results_json(app, training, startup_seconds, &error), status);
  else if (status == EXIT_DONE)
    print_results(training);
  levada_training_destroy(training);
  return status;
}
