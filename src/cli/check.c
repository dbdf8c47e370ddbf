#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>

static const struct argp_option options[] = {
    {"set", FIRST_COMMAND_KEY, "KEY=VALUE", 0, "Give a parameter of a graph or a network; may repeat"},
    {"root", 'I', "ROOT", 0, "Look for CAL actors, units and networks under ROOT first; may repeat"},
    {0},
};

static const char help[] = "Parses and types CAL, XDF and graph files, and compiles the graphs' kernels. It runs "
                           "nothing, and opens none of the files that they read or write.\v"
                           "Examples:\n"
                           "  levada check graphs/*.yaml\n"
                           "  levada check src/video/*.cal src/video/Decoder.xdf -I ../System/src\n"
                           "  levada check smooth.yaml --load my_actors.so --set gain=2 --json";

static error_t parse(int key, char *value, struct argp_state *state) {
  cli *app = state->input;
  switch (key) {
  case FIRST_COMMAND_KEY: return flags_set_pair(state, app->settings, "", value, "--set KEY=VALUE");
  case 'I': return networks_add_path(state, &app->roots, value);
  case ARGP_KEY_ARG: return ARGP_ERR_UNKNOWN; // So that they all come at once.
  case ARGP_KEY_ARGS:
    app->names = state->argv + state->next;
    app->name_count = (size_t)(state->argc - state->next);
    return 0;
  default: return flags_take_words(key, value, state, app->name_count ? 0 : 1, 0);
  }
}

// Prints the outcome, and adds it to `files`.
static bool check_file(const cli *app, const char *path, json_t *files) {
  levada_error error;
  char *messages = NULL;
  levada_status status =
      networks_take(path) ? levada_cal_check(path, app->roots.paths, app->roots.count, app->settings, &messages, &error)
                          : levada_flow_check_file(app->catalogue, path, app->settings, &error);
  bool sound = status == LEVADA_OK;
  networks_print_messages(app, messages);
  if (!sound && !messages) fprintf(stderr, "levada: %s\n", error.message);
  if (sound && !app->json && !app->quiet) printf("%s: ok\n", path);
  json_t *outcome = json_pack("{s:o, s:b, s:o}", "path", json_text(path), "ok", sound, "error",
                              json_text(sound ? NULL : error.message));
  if (networks_take(path)) json_object_set_new(outcome, "messages", json_text(messages ? messages : ""));
  json_array_append_new(files, outcome);
  free(messages);
  return sound;
}

int command_check(cli *app, int argc, char **argv) {
  static const struct argp command = {options, parse, "FILE...", help, listing_flags};
  flags_parse(app, &command, argc, argv);
  json_t *files = json_array();
  int status = EXIT_DONE;
  for (size_t f = 0; f < app->name_count; f++)
    if (!check_file(app, app->names[f], files)) status = EXIT_FAILED;
  if (app->json) return print_json(json_pack("{s:o}", "files", files), status);
  json_decref(files);
  return status;
}
