// What the probes of environments share.
#ifndef LEVADA_TESTS_PROBING_H
#define LEVADA_TESTS_PROBING_H

#include "workloads/rl/env_pool.h"
#include "workloads/rl/settings/setup.h"

#include <stdio.h>
#include <string.h>

// May replace `*pool`.
typedef levada_status probe_play(const rl_setup *setup, rl_env_pool **pool, levada_error *error);

// `words` are ALGORITHM ENV [KEY=VALUE]..., and then null. Gives the exit status.
static inline int probe_pool(char **words, probe_play *play) {
  levada_error error;
  levada_catalogue *catalogue = NULL;
  levada_settings *settings = NULL;
  rl_setup setup = {0};
  rl_env_pool *pool = NULL;
  bool failed = levada_catalogue_create(&catalogue, &error) || levada_settings_create(&settings, &error);
  for (char **pair = words + 2; !failed && *pair; pair++) {
    const char *key = strsep(pair, "=");
    failed = levada_settings_set(settings, key, *pair, &error);
  }
  failed = failed || rl_setup_init(&setup, catalogue, words[0], words[1], "none", settings, &error) ||
           rl_env_pool_create(setup.env, setup.env_settings, &setup.config, STREAM_ENV, &pool, &error) ||
           play(&setup, &pool, &error);
  if (failed) fprintf(stderr, "%s\n", error.message);
  rl_env_pool_destroy(pool);
  rl_setup_deinit(&setup);
  levada_settings_destroy(settings);
  levada_catalogue_destroy(catalogue);
  return failed;
}

#endif
