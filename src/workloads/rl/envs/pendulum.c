// A rod of unit mass and length, hinged at one end, under a gravity of 10. Angle 0 is upright.
#include "workloads/rl/envs/envs.h"

#include <math.h>

enum { ANGLE, SPIN, VARIABLES };

static const double step_seconds = 0.05, top_spin = 8;
static const float least_torque = -2, most_torque = 2;

static levada_status observe(levada_env *env) {
  const double *state = env->state;
  env->observation[0] = (float)cos(state[ANGLE]);
  env->observation[1] = (float)sin(state[ANGLE]);
  env->observation[2] = (float)state[SPIN];
  return LEVADA_OK;
}

static levada_status reset(levada_env *env) {
  double *state = env->state;
  state[ANGLE] = levada_random_uniform(&env->random, -M_PI, M_PI);
  state[SPIN] = levada_random_uniform(&env->random, -1, 1);
  return observe(env);
}

static levada_status step(levada_env *env) {
  double *state = env->state;
  float torque = env->action[0];
  double lean = remainder(state[ANGLE], 2 * M_PI);
  env->reward = -(lean * lean + 0.1 * state[SPIN] * state[SPIN] + 0.001F * (torque * torque));
  state[SPIN] = clamp(state[SPIN] + (15 * sin(state[ANGLE]) + 3 * torque) * step_seconds, -top_spin, top_spin);
  state[ANGLE] += state[SPIN] * step_seconds;
  return observe(env);
}

const levada_env_type rl_pendulum = {
    .size = sizeof(levada_env_type),
    .name = "Pendulum-v1",
    .summary = "Swing a pendulum up and hold it there.",
    .spaces = {.observations = 3, .actions = 1, .low = &least_torque, .high = &most_torque, .time_limit = 200},
    .state_bytes = VARIABLES * sizeof(double),
    .reset = reset,
    .step = step,
    .independent = true,
};
