// What `train` and `eval` share: stopping on a signal, the live bar, and the results.
#include "cli/cli.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_CELLS = 20 };

static levada_training *running;

// Some launchers, `timeout` among them, deliver one signal twice; so only a later one ends the program unsaved.
static void stop_running(int number) {
  static double first_seconds;
  if (first_seconds == 0) first_seconds = clock_seconds();
  if (clock_seconds() - first_seconds > 1) _exit(128 + number);
  levada_training_stop(running);
}

static void handle_signals(void (*handler)(int)) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, hangup = {0};
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  sigaction(SIGHUP, NULL, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, NULL); // Under nohup the run goes on.
}

void running_catch_signals(levada_training *training) {
  running = training;
  handle_signals(stop_running);
}

static void draw_bar(void *context, const levada_training *training) {
  (void)context;
  double steps = levada_training_result(training, "env_steps"),
         total = levada_training_result(training, "n_timesteps") * fmax(levada_training_result(training, "seeds"), 1);
  double rate = (steps - fmax(levada_training_result(training, "resumed_steps"), 0)) /
                levada_training_result(training, "train_seconds"),
         share = fmin(steps / total, 1);
  double reward = levada_training_result(training, "episode_return");
  char cells[BAR_CELLS + 1] = {0}, score[40] = "", line[200];
  for (int i = 0; i < BAR_CELLS; i++) cells[i] = i + 1 <= share * BAR_CELLS ? '#' : '.';
  if (!isnan(reward)) snprintf(score, sizeof score, "  return %.5g", reward);
  long left = rate > 0 ? lround(fmin(fmax(total - steps, 0) / rate, 1e9)) : 0;
  snprintf(line, sizeof line, "[%s] %3.0f%%  %.0f steps/s  %ld:%02ld left%s", cells, floor(100 * share), rate,
           left / 60, left % 60, score);
  struct winsize window = {0}; // A line that wraps could not be drawn over.
  int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
  fprintf(stderr, "\r%.*s\033[K", columns - 1, line);
}

int running_to_end(const cli *app, levada_training *training, levada_error *error) {
  const char *terminal = getenv("TERM");
  bool live = !app->quiet && isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
  levada_status status = levada_training_run(training, live ? draw_bar : NULL, NULL, error);
  handle_signals(SIG_IGN); // All that is left is to print, and `running` is about to be freed.
  if (live) fputs("\r\033[K", stderr);
  if (status == LEVADA_OK) return EXIT_DONE;
  fprintf(stderr, "levada: %s\n", error->message);
  return status == LEVADA_INTERRUPTED ? EXIT_INTERRUPTED : EXIT_FAILED;
}

json_t *running_plan(const levada_training *training) {
  const char *text = levada_training_text(training, "plan");
  return text ? json_loads(text, 0, NULL) : NULL;
}

json_t *running_json(const cli *app, const levada_training *training, double startup_seconds, const char *unit,
                     double per_second, const levada_error *error) {
  json_t *object = json_object();
  static const char *const texts[] = {"algorithm", "environment", "out"};
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
    json_object_set_new(object, texts[i], json_text(levada_training_text(training, texts[i])));
  json_object_set_new(object, "seed", json_count(levada_training_result(training, "seed")));
  json_object_set_new(object, "seconds", json_figure(clock_seconds() - app->start_seconds));
  json_object_set_new(object, "startup_seconds", json_figure(startup_seconds));
  json_object_set_new(object, "per_second", json_figure(per_second));
  json_object_set_new(object, "unit", json_string(unit));
  json_object_set_new(object, "plan", running_plan(training));
  json_object_set_new(object, "eval_return", json_figure(levada_training_result(training, "eval_return")));
  json_object_set_new(object, "eval_return_std", json_figure(levada_training_result(training, "eval_return_std")));
  json_object_set_new(object, "eval_episodes", json_count(levada_training_result(training, "eval_episodes")));
  if (error->status != LEVADA_OK) json_object_set_new(object, "error", json_text(error->message));
  return object;
}

void running_print_score(const levada_training *training) {
  double episodes = levada_training_result(training, "eval_episodes");
  if (isnan(episodes)) return;
  printf("Score: %.2f +/- %.2f (mean return over %.0f episode%s)\n", levada_training_result(training, "eval_return"),
         levada_training_result(training, "eval_return_std"), episodes, episodes == 1 ? "" : "s");
}
