// The built-in environments. The five classic ones have the dynamics of Gymnasium's, down to where it rounds to
// float32.
#ifndef LEVADA_RL_ENVS_H
#define LEVADA_RL_ENVS_H

#include <levada/env.h>

extern const levada_env_type rl_cartpole, rl_acrobot, rl_mountain_car, rl_mountain_car_continuous, rl_pendulum,
    rl_catch, rl_synthetic;

levada_status rl_add_builtin_envs(levada_catalogue *catalogue, levada_error *error);

static inline double clamp(double value, double low, double high) {
  if (value < low) return low;
  return value > high ? high : value;
}

#endif
