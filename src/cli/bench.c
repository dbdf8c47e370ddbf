#include "cli/bench_page.h"
#include "cli/bench_table.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KEY_REPORT = FIRST_COMMAND_KEY };

static const struct argp_option options[] = {
    {"report", KEY_REPORT, "FILE.html", 0, "Also write the table as a web page"},
    {0},
};

static const char help[] =
    "Times each workload on each device and transfer scheme, on random input, and checks every result. NAME is "
    "convert, or a format that it converts from; by default all run.\v"
    "Settings: size, the bytes of input (64e6), and repeats (3).\n\n"
    "Examples:\n"
    "  levada bench\n"
    "  levada bench ebcdic fixed --device cuda --set size=1e9\n"
    "  levada bench --report bench.html";

static error_t parse(int key, char *value, struct argp_state *state) {
  cli *app = state->input;
  if (key == KEY_REPORT) app->report = value;
  if (key == ARGP_KEY_ARGS) {
    app->names = state->argv + state->next;
    app->name_count = (size_t)(state->argc - state->next);
    state->next = state->argc;
  }
  if (key == ARGP_KEY_ARG) return ARGP_ERR_UNKNOWN;
  return key == KEY_REPORT || key == ARGP_KEY_ARGS ? 0 : flags_take_words(key, value, state, 0, 0);
}

typedef struct watcher {
  const cli *app;
  json_t *rows;
  volatile sig_atomic_t stopped;
} watcher;

static void stop(void *context) { ((watcher *)context)->stopped = 1; }

static bool take_row(void *context, const char *json) {
  watcher *self = context;
  if (!json) return !self->stopped;
  json_t *row = json_loads(json, 0, NULL);
  if (!self->app->json && row) {
    if (!json_array_size(self->rows)) bench_print_heading();
    bench_print_row(row);
    fflush(stdout);
  }
  return json_array_append_new(self->rows, row) == 0 && !self->stopped;
}

// Without `rows`, only finds out whether it could be written.
static levada_status write_page(const char *path, const json_t *rows, levada_error *error) {
  struct stat old;
  if (stat(path, &old) == 0 && !S_ISREG(old.st_mode))
    return levada_fail(error, LEVADA_IO, "cannot write %s: it exists and is not a regular file", path);
  char *temporary = NULL;
  if (asprintf(&temporary, "%s.%x.part", path, (unsigned)getpid()) < 0)
    return levada_fail(error, LEVADA_NO_MEMORY, "out of memory for %s", path);
  FILE *page = fopen(temporary, "wxe");
  if (page && rows) bench_write_page(page, rows);
  bool written = page && fflush(page) == 0 && !ferror(page) && (!rows || rename(temporary, path) == 0);
  if (!written) levada_fail(error, LEVADA_IO, "cannot write %s: %s", path, strerror(errno));
  if (page) fclose(page);
  if (page) unlink(temporary);
  free(temporary);
  return written ? LEVADA_OK : LEVADA_IO;
}

static levada_status run_all(const cli *app, watcher *self, levada_error *error) {
  levada_status status = LEVADA_OK;
  for (size_t i = 0; status == LEVADA_OK && i < app->name_count + !app->name_count; i++)
    status = levada_bench(app->name_count ? app->names[i] : NULL, app->settings, app->options, self ? take_row : NULL,
                          self, error);
  if (status == LEVADA_OK && self && !json_array_size(self->rows))
    return levada_fail(error, LEVADA_FAILED, "nothing was timed: these conversions run only on the CPU");
  return status == LEVADA_OK && app->report ? write_page(app->report, self ? self->rows : NULL, error) : status;
}

int command_bench(cli *app, int argc, char **argv) {
  flags_parse(app, &(struct argp){options, parse, "[NAME]...", help, job_flags}, argc, argv);
  levada_error error = {0};
  if (run_all(app, NULL, &error) != LEVADA_OK) return report_failure(app, error.message, EXIT_USAGE);
  watcher self = {app, json_array()};
  terminal_catch_signals(stop, &self);
  levada_status status = run_all(app, &self, &error);
  terminal_ignore_signals();
  int exit_status = EXIT_DONE;
  if (status != LEVADA_OK)
    exit_status = report_failure(app, error.message, status == LEVADA_INTERRUPTED ? EXIT_INTERRUPTED : EXIT_FAILED);
  else if (app->json)
    exit_status = print_json(
        json_pack("{s:O, s:f}", "results", self.rows, "seconds", clock_seconds() - app->start_seconds), EXIT_DONE);
  else
    bench_print_verdict(self.rows);
  json_decref(self.rows);
  return exit_status;
}
