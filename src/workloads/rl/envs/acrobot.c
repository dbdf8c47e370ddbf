// Two hanging links with a motor at the elbow (Sutton and Barto, 1998). Each link has unit mass, length and moment of
// inertia, and its centre of mass half-way along; the constants below follow from that.
#include "workloads/rl/envs/envs.h"

#include <math.h>

enum { SHOULDER, ELBOW, SHOULDER_SPIN, ELBOW_SPIN, VARIABLES };

static const double gravity = 9.8, step_seconds = 0.2;

static levada_status observe(levada_env *env) {
  const double *state = env->state;
  for (size_t joint = SHOULDER; joint <= ELBOW; joint++) {
    env->observation[2 * joint] = (float)cos(state[joint]);
    env->observation[2 * joint + 1] = (float)sin(state[joint]);
    env->observation[4 + joint] = (float)state[SHOULDER_SPIN + joint];
  }
  return LEVADA_OK;
}

static levada_status reset(levada_env *env) {
  double *state = env->state;
  for (int i = 0; i < VARIABLES; i++) state[i] = (float)levada_random_uniform(&env->random, -0.1, 0.1);
  return observe(env);
}

static void differentiate(const double *state, double torque, double *out_rate) {
  double sine = sin(state[ELBOW]), cosine = cos(state[ELBOW]);
  double upper = state[SHOULDER_SPIN], lower = state[ELBOW_SPIN];
  double inertia = 3.5 + cosine, coupling = 1.25 + 0.5 * cosine;
  double elbow_load = 0.5 * gravity * sin(state[SHOULDER] + state[ELBOW]);
  double shoulder_load = 1.5 * gravity * sin(state[SHOULDER]) + elbow_load - sine * lower * (0.5 * lower + upper);
  out_rate[SHOULDER] = upper;
  out_rate[ELBOW] = lower;
  out_rate[ELBOW_SPIN] = (torque + coupling / inertia * shoulder_load - 0.5 * upper * upper * sine - elbow_load) /
                         (1.25 - coupling * coupling / inertia);
  out_rate[SHOULDER_SPIN] = -(coupling * out_rate[ELBOW_SPIN] + shoulder_load) / inertia;
}

// One step of the classical Runge-Kutta method.
static void integrate(double *state, double torque) {
  static const double reach[] = {0, 0.5, 0.5, 1}, weight[] = {1, 2, 2, 1};
  double rate[VARIABLES] = {0}, sum[VARIABLES] = {0};
  for (int stage = 0; stage < 4; stage++) {
    double probe[VARIABLES];
    for (int i = 0; i < VARIABLES; i++) probe[i] = state[i] + reach[stage] * step_seconds * rate[i];
    differentiate(probe, torque, rate);
    for (int i = 0; i < VARIABLES; i++) sum[i] += weight[stage] * rate[i];
  }
  for (int i = 0; i < VARIABLES; i++) state[i] += step_seconds / 6 * sum[i];
}

static levada_status step(levada_env *env) {
  double *state = env->state;
  integrate(state, (double)(env->choice - 1));
  state[SHOULDER] = remainder(state[SHOULDER], 2 * M_PI);
  state[ELBOW] = remainder(state[ELBOW], 2 * M_PI);
  state[SHOULDER_SPIN] = clamp(state[SHOULDER_SPIN], -4 * M_PI, 4 * M_PI);
  state[ELBOW_SPIN] = clamp(state[ELBOW_SPIN], -9 * M_PI, 9 * M_PI);
  double tip_height = -cos(state[SHOULDER]) - cos(state[SHOULDER] + state[ELBOW]);
  env->terminated = tip_height > 1;
  env->reward = env->terminated ? 0 : -1;
  return observe(env);
}

const levada_env_type rl_acrobot = {
    .size = sizeof(levada_env_type),
    .name = "Acrobot-v1",
    .summary = "Swing a two-link arm above a line, with a motor at the elbow alone.",
    .spaces = {.observations = 6, .choices = 3, .time_limit = 500},
    .state_bytes = VARIABLES * sizeof(double),
    .reset = reset,
    .step = step,
    .independent = true,
};
