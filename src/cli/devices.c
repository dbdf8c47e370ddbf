#include "cli/cli.h"

#include <stdio.h>

enum { KEY_SAVE = FIRST_COMMAND_KEY };

static const struct argp_option options[] = {
    {"save", KEY_SAVE, "FILE.yaml", 0,
     "Also measure the devices and their links, and write them for 'levada plan --platform'"},
    {0},
};

static const char help[] =
    "Lists this machine's devices, by the ids that --device and --place take, and their features.\v"
    "Examples:\n"
    "  levada devices\n"
    "  levada devices --json\n"
    "  levada devices --save server.yaml";

static error_t parse(int key, char *value, struct argp_state *state) {
  if (key == KEY_SAVE) return flags_set(state, ((const cli *)state->input)->options, "save", value);
  return flags_take_words(key, value, state, 0, 0);
}

static void print_device(void *context, const char *id, const char *name, const char *kind, uint64_t memory_bytes) {
  (void)context;
  printf("%-10s %-4s %7.1f GiB  %s", id, kind, (double)memory_bytes / 0x1p30, name);
  size_t count = 0;
  for (const char *feature = NULL; (feature = levada_device_feature(id, count)); count++)
    printf("%s%s", count ? ", " : "  [", feature);
  puts(count ? "]" : "");
}

static void add_device(void *list, const char *id, const char *name, const char *kind, uint64_t memory_bytes) {
  json_t *features = json_array();
  const char *feature = NULL;
  for (size_t i = 0; (feature = levada_device_feature(id, i)); i++)
    json_array_append_new(features, json_string(feature));
  json_array_append_new(list, json_pack("{s:s, s:o, s:s, s:I, s:o}", "id", id, "name", json_text(name), "kind", kind,
                                        "memory_bytes", (json_int_t)memory_bytes, "features", features));
}

int command_devices(cli *app, int argc, char **argv) {
  static const struct argp command = {options, parse, NULL, help, listing_flags};
  flags_parse(app, &command, argc, argv);
  const char *path = levada_settings_get(app->options, "save");
  levada_error error;
  if (path && levada_devices_save(path, &error) != LEVADA_OK)
    return report_failure(app, error.message, refusal_status(error.status));
  json_t *list = app->json ? json_array() : NULL;
  if (levada_devices_list(app->json ? add_device : print_device, list, &error) == LEVADA_OK)
    return app->json ? print_json(json_pack("{s:o}", "devices", list), EXIT_DONE) : EXIT_DONE;
  json_decref(list);
  return report_failure(app, error.message, EXIT_FAILED);
}
