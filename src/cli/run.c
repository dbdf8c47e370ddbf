#include "cli/cli.h"

static const char help[] =
    "Runs a graph file, or one actor of the catalogue between the files IN and OUT; - is a pipe.\v"
    "--set gives a graph's parameter, or the actor's setting. 'levada actors' lists the catalogue.\n\n"
    "Examples:\n"
    "  levada run examples/graphs/louder.yaml --set out=louder.npy --set gain=1.5\n"
    "  levada run mine.yaml --load my_actors.so --place gain=cuda\n"
    "  levada run ebcdic-to-text payroll.dat payroll.txt --set codepage=500";

error_t run_take_words(int key, char *word, struct argp_state *state, size_t before) {
  if (key == ARGP_KEY_END && state->arg_num != before + 1 && state->arg_num != before + 3)
    argp_error(state, "expected GRAPH.yaml, or ACTOR IN OUT");
  return flags_take_words(key, word, state, before + 1, before + 3);
}

static error_t parse(int key, char *value, struct argp_state *state) { return run_take_words(key, value, state, 0); }

int run_words(cli *app, const char *const *words, bool plans) {
  levada_error error = {0};
  levada_flow *flow = NULL;
  const char *goal = levada_settings_get(app->options, "goal"); // A graph file may have a parameter of that name.
  levada_status status = goal && !words[1] ? levada_settings_set(app->settings, "goal", goal, &error) : LEVADA_OK;
  if (status == LEVADA_OK)
    status = words[1] ? levada_flow_apply(app->catalogue, words[0], words[1], words[2], app->settings, &flow, &error)
                      : levada_flow_load(app->catalogue, words[0], app->settings, &flow, &error);
  if (status != LEVADA_OK) return report_failure(app, error.message, refusal_status(status));
  return flows_finish(app, flow, plans);
}

int command_run(cli *app, int argc, char **argv) {
  static const struct argp command = {NULL, parse, "GRAPH.yaml\nACTOR IN OUT", help, job_flags};
  flags_parse(app, &command, argc, argv);
  return run_words(app, app->words, false);
}
