// probe_config ALGORITHM ENV SOURCE [KEY=VALUE]...: prints the config.yml of such a run, and trains nothing. SOURCE is
// "preset", "none" or a file. ENV may have any name, so that every entry of a zoo file can be read.
#include "engine/graph/catalogue.h"
#include "workloads/rl/envs/envs.h"
#include "workloads/rl/settings/setup.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
  if (argc < 4) return 2;
  levada_env_type env = rl_synthetic;
  env.name = argv[2];
  levada_error error;
  levada_catalogue *catalogue = NULL;
  levada_settings *settings = NULL;
  bool failed = catalogue_create_empty(&catalogue, &error) || levada_catalogue_add_env(catalogue, &env, &error) ||
                levada_settings_create(&settings, &error);
  for (int i = 4; !failed && i < argc; i++) {
    const char *key = strsep(&argv[i], "=");
    failed = levada_settings_set(settings, key, argv[i], &error);
  }
  const char *source = strcmp(argv[3], "preset") == 0 ? NULL : argv[3];
  rl_setup setup = {0};
  text saved = {0};
  failed = failed || rl_setup_init(&setup, catalogue, argv[1], argv[2], source, settings, &error) ||
           rl_setup_format(&setup, &saved, &error);
  fputs(failed ? error.message : saved.data, failed ? stderr : stdout);
  text_deinit(&saved);
  rl_setup_deinit(&setup);
  levada_settings_destroy(settings);
  levada_catalogue_destroy(catalogue);
  return failed ? 2 : 0;
}
