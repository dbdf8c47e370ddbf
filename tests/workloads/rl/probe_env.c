// probe_env ALGORITHM ENV [KEY=VALUE]...: steps one built-in environment, a line of actions at a time.
// A step prints its transition. Then, as at the start and after the line "reset", come the observation token and the
// state as doubles, each on a line.
#include "workloads/rl/probing.h"
#include "workloads/rl/tokens.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FLOATS = 256 };

static void print_floats(const float *values, size_t count) {
  for (size_t i = 0; i < count; i++) printf("%.17g ", values[i]);
  putchar('\n');
}

static levada_status play(const rl_setup *setup, rl_env_pool **started, levada_error *error) {
  (void)setup;
  rl_env_pool *pool = *started;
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

int main(int argc, char **argv) { return argc < 3 ? 2 : probe_pool(argv + 1, play); }
