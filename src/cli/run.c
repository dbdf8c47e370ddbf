#include "cli/cli.h"

static const char help[] =
    "Runs a graph file, a CAL network, or one actor of the catalogue between the files IN and OUT; - is a pipe.\v"
    "--set gives a parameter of the graph or the network, or the actor's setting. 'levada actors' lists the catalogue. "
    "A network also takes bounds=off, fuse=off, slack=on|off and prints=stdout|stderr|none.\n\n"
    "Examples:\n"
    "  levada run examples/graphs/louder.yaml --set out=louder.npy --set gain=1.5\n"
    "  levada run mine.yaml --load my_actors.so --place gain=cuda\n"
    "  levada run src/video/Decoder.xdf -i clip.bit -w clip.y4m -f 300\n"
    "  levada run radio/Top.xdf -I ../System/src --natives radio.c --set TAPS=64\n"
    "  levada run ebcdic-to-text payroll.dat payroll.txt --set codepage=500";

error_t run_take_words(int key, char *word, struct argp_state *state, size_t before) {
  cli *app = state->input;
  if (key == ARGP_KEY_ARG && state->arg_num == before) app->runs_network = networks_take(word);
  if (key == ARGP_KEY_ARG && state->arg_num > before && app->runs_network)
    argp_error(state, "unexpected argument '%s': a network's files follow -i and -w", word);
  if (key == ARGP_KEY_END && state->arg_num != before + 1 && state->arg_num != before + 3)
    argp_error(state, "expected GRAPH.yaml, or ACTOR IN OUT, or NET.xdf");
  return flags_take_words(key, word, state, before + 1, before + 3);
}

static error_t parse(int key, char *value, struct argp_state *state) { return run_take_words(key, value, state, 0); }

int run_words(cli *app, const char *const *words, bool plans) {
  if (app->runs_network) return networks_run(app, words[0], plans);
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
  const struct argp_child children[] = {{&network_argp, 0, "CAL networks:", 1}, job_flags[0], job_flags[1], {0}};
  const struct argp command = {NULL, parse, "GRAPH.yaml\nNET.xdf\nACTOR IN OUT", help, children};
  flags_parse(app, &command, argc, argv);
  return run_words(app, app->words, false);
}
