#include "cli/cli.h"

enum { KEY_EPISODES = FIRST_COMMAND_KEY, KEY_SEED };

static const struct argp_option options[] = {
    {"episodes", KEY_EPISODES, "N", 0, "Play N episodes; by default the run's eval_episodes, or 10"},
    {"seed", KEY_SEED, "S", 0, "Seed the episodes; by default the run's own seed"},
    {0},
};

static const char help[] =
    "Plays greedy episodes with the policy in the run folder DIR, and prints their mean return.\v"
    "Examples:\n"
    "  levada eval runs/dqn-CartPole-v1-1\n"
    "  levada eval pendulum --episodes 100 --seed 7 --json";

static error_t parse(int key, char *value, struct argp_state *state) {
  const cli *app = state->input;
  switch (key) {
  case KEY_EPISODES: return flags_set(state, app->settings, "eval_episodes", value);
  case KEY_SEED: return flags_set(state, app->settings, "seed", value);
  default: return flags_take_words(key, value, state, 1, 1);
  }
}

static json_t *results_json(const cli *app, const levada_training *training, double startup_seconds,
                            const levada_error *error) {
  json_t *object = running_json(
      app, training, startup_seconds, "items",
      levada_training_result(training, "eval_episodes") / levada_training_result(training, "eval_seconds"), error);
  json_object_set_new(object, "env_steps", json_count(levada_training_result(training, "eval_steps")));
  return object;
}

int command_eval(cli *app, int argc, char **argv) {
  static const struct argp command = {options, parse, "DIR", help, job_flags};
  flags_parse(app, &command, argc, argv);
  levada_error error = {0};
  levada_training *training = NULL;
  levada_status opened =
      levada_training_open(app->catalogue, app->words[0], app->settings, app->options, &training, &error);
  if (opened != LEVADA_OK) return report_failure(app, error.message, refusal_status(opened));
  running_catch_signals(training);
  double startup_seconds = clock_seconds() - app->start_seconds;
  int status = running_to_end(app, training, &error);
  if (app->json)
    status = print_json(results_json(app, training, startup_seconds, &error), status);
  else
    running_print_score(training);
  levada_training_destroy(training);
  return status;
}
