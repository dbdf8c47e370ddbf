// probe_workers CUT ALGORITHM ENV [KEY=VALUE]...: steps a pool with the float32 action tokens on standard input. Before
// step CUT it saves the pool and loads it into a new one. Standard output gets the first observations, and then each
// step's transitions and observations. Standard error gets the lines "seed S" and "episode REWARD STEPS".
#include "engine/base/error.h"
#include "workloads/rl/probing.h"
#include "workloads/rl/tokens.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_FLOATS = 1 << 16 };
static float actions[MOST_FLOATS], observations[MOST_FLOATS], transitions[MOST_FLOATS];
static long cut;

static void print_episode(void *context, const rl_episode *episode, uint64_t env_steps) {
  (void)context, (void)env_steps;
  fprintf(stderr, "episode %.17g %" PRIu64 "\n", episode->reward, episode->steps);
}

static void print_seeds(const rl_env_pool *pool) {
  for (size_t i = 0; i < pool->count; i++) {
    levada_random random = pool->copies[i].env.random;
    fprintf(stderr, "seed %" PRId64 "\n", (int64_t)levada_random_uniform(&random, 0, 0x1p31));
  }
}

static levada_status reload(const rl_setup *setup, rl_env_pool **pool, levada_error *error) {
  levada_tensors *saved = NULL;
  bool failed = levada_tensors_create(&saved, error) || rl_env_type.cpu->save(*pool, saved, error);
  rl_env_pool_destroy(*pool);
  *pool = NULL;
  failed = failed || rl_env_pool_create(setup->env, setup->env_settings, &setup->config, STREAM_ENV, pool, error) ||
           rl_env_type.cpu->load(*pool, saved, error);
  levada_tensors_destroy(saved);
  if (!failed) print_seeds(*pool);
  return failed ? LEVADA_FAILED : LEVADA_OK;
}

static levada_status play(const rl_setup *setup, rl_env_pool **pool, levada_error *error) {
  if ((*pool)->count * transition_floats(&(*pool)->sizes) > MOST_FLOATS)
    return levada_fail(error, LEVADA_INVALID, "too large to probe");
  print_seeds(*pool);
  TRY(rl_env_pool_reset(*pool, observations, error));
  const rl_sizes sizes = (*pool)->sizes;
  size_t column_bytes = (*pool)->count * sizeof(float);
  for (long step = 0;; step++) {
    fwrite(observations, column_bytes, observation_floats(&sizes), stdout);
    if (fread(actions, column_bytes, sizes.action, stdin) != sizes.action) return LEVADA_OK;
    if (step == cut) TRY(reload(setup, pool, error));
    (*pool)->on_episode = print_episode;
    TRY(rl_env_pool_step(*pool, actions, observations, transitions, error));
    fwrite(transitions, column_bytes, transition_floats(&sizes), stdout);
  }
}

int main(int argc, char **argv) {
  if (argc < 4) return 2;
  cut = strtol(argv[1], NULL, 10);
  return probe_pool(argv + 2, play);
}
