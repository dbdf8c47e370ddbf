// An environment with no randomness, which test_loop.py has a twin of in Python.
#include <levada/levada.h>

#include <math.h>

typedef struct spiral {
  double x, y;
  unsigned episodes, steps;
} spiral;

static levada_status observe(levada_env *env) {
  const spiral *state = env->state;
  env->observation[0] = (float)state->x;
  env->observation[1] = (float)state->y;
  return LEVADA_OK;
}

static levada_status reset(levada_env *env) {
  spiral *state = env->state;
  state->episodes++;
  *state = (spiral){cos(state->episodes), sin(state->episodes), state->episodes};
  return observe(env);
}

static levada_status step(levada_env *env) {
  spiral *state = env->state;
  double push = env->action ? env->action[0] - 0.1 * env->action[1] : (double)env->choice - 1;
  double x = 0.8 * state->x - 0.5 * state->y + 0.2 * push;
  state->y = 0.5 * state->x + 0.8 * state->y;
  state->x = x;
  env->reward = x - 0.3 * push;
  // Episodes end early, on the time limit itself, and by the time limit alone, in turn.
  env->terminated = ++state->steps == 5 + 2 * (state->episodes % 3);
  return observe(env);
}

static const levada_env_type type = {
    .size = sizeof type,
    .name = "Spiral-v0",
    .spaces = {2, 3, .actions = 2, (const float[]){-1, 2}, (const float[]){3, 7}, .time_limit = 7},
    .state_bytes = sizeof(spiral),
    .reset = reset,
    .step = step,
};

levada_status levada_module_register(levada_catalogue *catalogue, levada_error *error) {
  return levada_catalogue_add_env(catalogue, &type, error);
}
