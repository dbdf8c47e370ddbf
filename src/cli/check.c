#include "cli/cli.h"

#include <stdio.h>

static const struct argp_option options[] = {
    {"set", FIRST_COMMAND_KEY, "KEY=VALUE", 0, "Give a graph's parameter; may repeat"},
    {0},
};

static const char help[] = "Parses and types graph files, and compiles their kernels. It runs nothing, and opens none "
                           "of the files that they read or write.\v"
                           "Examples:\n"
                           "  levada check graphs/*.yaml\n"
                           "  levada check smooth.yaml --load my_actors.so --set gain=2 --json";

static error_t parse(int key, char *value, struct argp_state *state) {
  cli *app = state->input;
  switch (key) {
  case FIRST_COMMAND_KEY: return flags_set_pair(state, app->settings, "", value, "--set KEY=VALUE");
  case ARGP_KEY_ARG: return ARGP_ERR_UNKNOWN; // So that they all come at once.
  case ARGP_KEY_ARGS:
    app->names = state->argv + state->next;
    app->name_count = (size_t)(state->argc - state->next);
    return 0;
  default: return flags_take_words(key, value, state, app->name_count ? 0 : 1, 0);
  }
}

int command_check(cli *app, int argc, char **argv) {
  static const struct argp command = {options, parse, "FILE...", help, listing_flags};
  flags_parse(app, &command, argc, argv);
  json_t *files = json_array();
  int status = EXIT_DONE;
  for (char **path = app->names; path < app->names + app->name_count; path++) {
    levada_error error;
    bool sound = levada_flow_check_file(app->catalogue, *path, app->settings, &error) == LEVADA_OK;
    if (!sound) fprintf(stderr, "levada: %s\n", error.message);
    if (!sound) status = EXIT_FAILED;
    if (sound && !app->json && !app->quiet) printf("%s: ok\n", *path);
    json_array_append_new(files, json_pack("{s:o, s:b, s:o}", "path", json_text(*path), "ok", sound, "error",
                                           json_text(sound ? NULL : error.message)));
  }
  if (app->json) return print_json(json_pack("{s:o}", "files", files), status);
  json_decref(files);
  return status;
}
