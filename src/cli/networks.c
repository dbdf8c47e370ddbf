// What `run`, `plan run` and `check` share for CAL networks: their flags, and the compiler's messages.
#include "cli/cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { KEY_NATIVES = FIRST_COMMAND_KEY + 0x200 };

static const struct argp_option options[] = {
    {"root", 'I', "ROOT", 0, "Look for actors, units and networks under ROOT first; may repeat"},
    {"natives", KEY_NATIVES, "FILE.c", 0, "A C file with native functions; may repeat"},
    {NULL, 'i', "IN", 0, "The file that the network's source reads"},
    {NULL, 'o', "REFERENCE", 0, "Compare the frames or bytes with this file"},
    {NULL, 'w', "OUT", 0, "Write the frames or bytes here: raw, or Y4M if OUT ends in .y4m; - is a pipe"},
    {NULL, 'd', "FOLDER", 0, "The folder of the files that the network opens by name"},
    {NULL, 'f', "FRAMES", 0, "Stop after this many frames"},
    {NULL, 'l', "LOOPS", 0, "Read the input this many times"},
    {0},
};

static const struct {
  int key;
  const char *flag, *setting;
} flags[] = {{'I', "-I"},           {KEY_NATIVES, "--natives"}, {'i', "-i", "input"},  {'o', "-o", "reference"},
             {'w', "-w", "output"}, {'d', "-d", "folder"},      {'f', "-f", "frames"}, {'l', "-l", "loops"}};

error_t networks_add_path(struct argp_state *state, path_list *list, const char *path) {
  const char **paths = realloc(list->paths, (list->count + 1) * sizeof *paths);
  if (!paths) {
    argp_failure(state, EXIT_FAILED, ENOMEM, "cannot read the arguments");
    return ENOMEM;
  }
  paths[list->count++] = path;
  list->paths = paths;
  return 0;
}

static error_t parse_flag(int key, char *value, struct argp_state *state) {
  cli *app = state->input;
  if (key == ARGP_KEY_SUCCESS && app->network_flag && !app->runs_network)
    argp_error(state, "%s is only for a CAL network, as in 'levada run NET.xdf'", app->network_flag);
  for (size_t f = 0; f < sizeof flags / sizeof *flags; f++) {
    if (flags[f].key != key) continue;
    app->network_flag = flags[f].flag;
    if (flags[f].setting) return flags_set(state, app->settings, flags[f].setting, value);
    return networks_add_path(state, key == 'I' ? &app->roots : &app->natives, value);
  }
  return ARGP_ERR_UNKNOWN;
}

const struct argp network_argp = {options, parse_flag};

bool networks_take(const char *path) {
  const char *suffix = strrchr(path, '.');
  return suffix && (strcasecmp(suffix, ".xdf") == 0 || strcasecmp(suffix, ".cal") == 0);
}

// A message has three lines, or one if it has no place.
void networks_print_messages(const cli *app, const char *messages) {
  bool shown = true;
  for (const char *line = messages, *end = NULL; line && (end = strchr(line, '\n')); line = end + 1) {
    size_t length = (size_t)(end + 1 - line);
    const char *warning = memmem(line, length, "warning: ", 9), *fault = memmem(line, length, "error: ", 7);
    if (*line != ' ') shown = !app->quiet || !warning || (fault && fault < warning);
    if (shown) fprintf(stderr, "%s%.*s", warning == line || fault == line ? "levada: " : "", (int)length, line);
  }
}

int networks_run(cli *app, const char *path, bool plans) {
  levada_error error = {0};
  levada_flow *flow = NULL;
  char *messages = NULL;
  const char *output = levada_settings_get(app->settings, "output"),
             *prints = levada_settings_get(app->settings, "prints");
  bool taken = app->json || (output && strcmp(output, "-") == 0);
  if (taken && prints && strcmp(prints, "stdout") == 0)
    return report_failure(app, "prints=stdout cannot share standard output with --json or '-w -'", EXIT_USAGE);
  levada_status status = taken && !prints ? levada_settings_set(app->settings, "prints", "stderr", &error) : LEVADA_OK;
  if (status == LEVADA_OK)
    status = levada_cal_load(path, app->roots.paths, app->roots.count, app->natives.paths, app->natives.count,
                             app->settings, &flow, &messages, &error);
  if (status != LEVADA_OK && !messages) return report_failure(app, error.message, refusal_status(status));
  networks_print_messages(app, messages);
  int exit_status = refusal_status(status);
  if (status != LEVADA_OK && app->json)
    exit_status = print_json(
        json_pack("{s:o, s:o}", "error", json_text(error.message), "messages", json_text(messages)), exit_status);
  free(messages);
  return status == LEVADA_OK ? flows_finish(app, flow, plans) : exit_status;
}
