// A pole hinged on a cart (Barto, Sutton and Anderson, 1983), without friction, stepped by Euler's method.
#include "workloads/rl/envs/envs.h"

#include <math.h>

enum { POSITION, SPEED, ANGLE, SPIN, VARIABLES };

static const double gravity = 9.8, pole_mass = 0.1, total_mass = 1.1, half_pole = 0.5, push = 10, step_seconds = 0.02;
static const double track_end = 2.4, fallen_angle = 24 * M_PI / 360;

static levada_status observe(levada_env *env) {
  const double *state = env->state;
  for (int i = 0; i < VARIABLES; i++) env->observation[i] = (float)state[i];
  return LEVADA_OK;
}

static levada_status reset(levada_env *env) {
  double *state = env->state;
  for (int i = 0; i < VARIABLES; i++) state[i] = levada_random_uniform(&env->random, -0.05, 0.05);
  return observe(env);
}

static levada_status step(levada_env *env) {
  double *state = env->state;
  double sine = sin(state[ANGLE]), cosine = cos(state[ANGLE]), moment = pole_mass * half_pole;
  double drive = ((env->choice == 1 ? push : -push) + moment * (state[SPIN] * state[SPIN]) * sine) / total_mass;
  double turning =
      (gravity * sine - cosine * drive) / (half_pole * (4.0 / 3 - pole_mass * (cosine * cosine) / total_mass));
  state[POSITION] += step_seconds * state[SPEED];
  state[SPEED] += step_seconds * (drive - moment * turning * cosine / total_mass);
  state[ANGLE] += step_seconds * state[SPIN];
  state[SPIN] += step_seconds * turning;
  env->reward = 1;
  env->terminated = fabs(state[POSITION]) > track_end || fabs(state[ANGLE]) > fallen_angle;
  return observe(env);
}

const levada_env_type rl_cartpole = {
    .size = sizeof(levada_env_type),
    .name = "CartPole-v1",
    .summary = "Push a cart left or right to keep a pole upright.",
    .spaces = {.observations = VARIABLES, .choices = 2, .time_limit = 500},
    .state_bytes = VARIABLES * sizeof(double),
    .reset = reset,
    .step = step,
    .independent = true,
};
