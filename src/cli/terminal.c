// Stopping a job on a signal, and its live bar.
#include "cli/cli.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_CELLS = 20 };

static void (*stop_job)(void *job);
static void *running_job;

// Some launchers, `timeout` among them, deliver one signal twice; so only a later one ends the program unsaved.
static void stop_running(int number) {
  static double first_seconds;
  if (first_seconds == 0) first_seconds = clock_seconds();
  if (clock_seconds() - first_seconds > 1) _exit(128 + number);
  stop_job(running_job);
}

static void handle_signals(void (*handler)(int)) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, hangup = {0};
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  sigaction(SIGHUP, NULL, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, NULL); // Under nohup the run goes on.
}

void terminal_catch_signals(void (*stop)(void *job), void *job) {
  stop_job = stop;
  running_job = job;
  handle_signals(stop_running);
}

void terminal_ignore_signals(void) { handle_signals(SIG_IGN); }

bool terminal_is_live(const cli *app) {
  const char *terminal = getenv("TERM");
  return !app->quiet && isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void terminal_draw_bar(double done, double total, double rate, const char *speed, const char *more) {
  char cells[BAR_CELLS + 1] = {0}, line[200];
  double share = fmin(done / total, 1);
  for (int i = 0; i < BAR_CELLS; i++) cells[i] = i + 1 <= share * BAR_CELLS ? '#' : '.';
  long left = rate > 0 ? lround(fmin(fmax(total - done, 0) / rate, 1e9)) : 0;
  if (isnan(total))
    snprintf(line, sizeof line, "%s%s", speed, more);
  else
    snprintf(line, sizeof line, "[%s] %3.0f%%  %s  %ld:%02ld left%s", cells, floor(100 * share), speed, left / 60,
             left % 60, more);
  struct winsize window = {0}; // A line that wraps could not be drawn over.
  int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
  fprintf(stderr, "\r%.*s\033[K", columns - 1, line);
}

void terminal_clear_bar(void) { fputs("\r\033[K", stderr); }
