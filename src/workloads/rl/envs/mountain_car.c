// A car too weak to climb straight out of a valley (Moore, 1990), with three gears or with a throttle.
#include "workloads/rl/envs/envs.h"

#include <math.h>

enum { POSITION, SPEED, VARIABLES };

static const double left_wall = -1.2, right_wall = 0.6, top_speed = 0.07, gravity = 0.0025;

static levada_status place(levada_env *env, double position, double speed) {
  double *state = env->state;
  state[POSITION] = position;
  state[SPEED] = speed;
  for (int i = 0; i < VARIABLES; i++) env->observation[i] = (float)state[i];
  return LEVADA_OK;
}

static levada_status reset(levada_env *env) { return place(env, levada_random_uniform(&env->random, -0.6, -0.4), 0); }

static levada_status step_with_gears(levada_env *env) {
  const double *state = env->state;
  double pull = 0.001 * (double)(env->choice - 1) - gravity * cos(3 * state[POSITION]);
  double speed = clamp(state[SPEED] + pull, -top_speed, top_speed);
  double position = clamp(state[POSITION] + speed, left_wall, right_wall);
  if (position == left_wall && speed < 0) speed = 0;
  env->terminated = position >= 0.5 && speed >= 0;
  env->reward = -1;
  return place(env, position, speed);
}

// Gymnasium keeps this version's state in float32.
static levada_status step_with_throttle(levada_env *env) {
  const double *state = env->state;
  float throttle = env->action[0], position = (float)state[POSITION];
  float pull = 0.0015F * throttle - (float)(gravity * cos((double)(3 * position)));
  float speed = (float)clamp((float)state[SPEED] + pull, -top_speed, top_speed);
  position = (float)clamp(position + speed, left_wall, right_wall);
  if (position == (float)left_wall && speed < 0) speed = 0;
  env->terminated = position >= 0.45F && speed >= 0;
  env->reward = (env->terminated ? 100 : 0) - 0.1 * throttle * throttle;
  return place(env, position, speed);
}

const levada_env_type rl_mountain_car = {
    .size = sizeof(levada_env_type),
    .name = "MountainCar-v0",
    .summary = "Rock a weak car out of a valley, with three gears.",
    .spaces = {.observations = VARIABLES, .choices = 3, .time_limit = 200},
    .state_bytes = VARIABLES * sizeof(double),
    .reset = reset,
    .step = step_with_gears,
    .independent = true,
};

static const float full_reverse = -1, full_ahead = 1;

const levada_env_type rl_mountain_car_continuous = {
    .size = sizeof(levada_env_type),
    .name = "MountainCarContinuous-v0",
    .summary = "Rock a weak car out of a valley on little fuel, with a throttle.",
    .spaces = {.observations = VARIABLES, .actions = 1, .low = &full_reverse, .high = &full_ahead, .time_limit = 999},
    .state_bytes = VARIABLES * sizeof(double),
    .reset = reset,
    .step = step_with_throttle,
    .independent = true,
};
