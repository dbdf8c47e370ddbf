// probe_env ALGORITHM ENV [KEY=VALUE]...: steps one built-in environment, a line of actions at a time.
// A step prints its transition. Then, as at the start and after the line "reset", come the observation token and the
// state as doubles, each on a line.
#include "engine/graph/catalogue.h"
#include "workloads/rl/env_pool.h"
#include "workloads/rl/envs/envs.h"
#include "workloads/rl/settings/setup.h"
#include "workloads/rl/tokens.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FLOATS = 256 };

static void print_floats(const float *values, size_t count) {
  for (size_t i = 0; i < count; i++) printf("%.17g ", values[i]);
  putchar('\n');
}

static levada_status play(rl_env_pool *pool, levada_error *error) {
  float action[MOST_FLOATS], observation[MOST_FLOATS], transition[MOST_FLOATS];
  if (transition_floats(&pool->sizes) > MOST_FLOATS) return levada_fail(error, LEVADA_INVALID, "too large to probe");
  levada_status status = rl_env_pool_reset(pool, observation, error);
  while (status == LEVADA_OK) {
    print_floats(observation, observation_floats(&pool->sizes));
    const double *state = pool->copies[0].env.state;
    for (size_t i = 0; i < pool->type->state_bytes / sizeof *state; i++) printf("%.17g ", state[i]);
    putchar('\n');
    fflush(stdout);
    char line[4096], *at = fgets(line, sizeof line, stdin);
    if (!at) break;
    if (strcmp(line, "reset\n") == 0) {
      status = rl_env_pool_reset(pool, observation, error);
      continue;
    }
    for (size_t i = 0; i < pool->sizes.action; i++) action[i] = strtof(at, &at);
    status = rl_env_pool_step(pool, action, observation, transition, error);
    if (status == LEVADA_OK) print_floats(transition, transition_floats(&pool->sizes));
  }
  return status;
}

int main(int argc, char **argv) {
  if (argc < 3) return 2;
  levada_error error;
  levada_catalogue *catalogue = NULL;
  levada_settings *settings = NULL;
  rl_setup setup = {0};
  rl_env_pool *pool = NULL;
  bool failed = catalogue_create_empty(&catalogue, &error) || rl_add_builtin_envs(catalogue, &error) ||
                levada_settings_create(&settings, &error);
  for (int i = 3; !failed && i < argc; i++) {
    const char *key = strsep(&argv[i], "=");
    failed = levada_settings_set(settings, key, argv[i], &error);
  }
  failed = failed || rl_setup_init(&setup, catalogue, argv[1], argv[2], "none", settings, &error) ||
           rl_env_pool_create(setup.env, setup.env_settings, &setup.config, STREAM_ENV, &pool, &error) ||
           play(pool, &error);
  if (failed) fprintf(stderr, "%s\n", error.message);
  rl_env_pool_destroy(pool);
  rl_setup_deinit(&setup);
  levada_settings_destroy(settings);
  levada_catalogue_destroy(catalogue);
  return failed;
}
