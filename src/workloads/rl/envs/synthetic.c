// Noise of any size and cost, for benchmarks. There is nothing to learn.
#include "workloads/rl/envs/envs.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/random.h"
#include "engine/base/sizes.h"

#include <string.h>
#include <strings.h>

enum { MOST_OBSERVATIONS = 1 << 20, MOST_ACTIONS = 4096, LONGEST_TURN_NS = 5000 };

typedef struct synthetic {
  size_t observations;
  uint64_t delay_ns, later_delay_ns, later_from, steps;
} synthetic;

static const levada_setting declared[] = {
    {"observations", "4", "floats in one observation"},
    {"actions", "2", "discrete actions, or floats in one continuous action"},
    {"continuous", "auto", "true, false, or auto for the kind that the algorithm needs"},
    {"delay_us", "0", "microseconds of busy work in each step"},
    {"later_delay_us", "0", "the same, from step later_from of each copy"},
    {"later_from", "0", "the first step with the later delay, counted from 1; 0 for never"},
    {"episode_steps", "200", "the time limit"},
    {0},
};

__extension__ static const float low[] = {[0 ... MOST_ACTIONS - 1] = -1}, high[] = {[0 ... MOST_ACTIONS - 1] = 1};

static levada_status create(levada_env *env, const levada_settings *settings, levada_spaces *spaces) {
  int64_t observations = 0, actions = 0, episode_steps = 0, later_from = 0;
  double delay_us = 0, later_delay_us = 0;
  TRY(levada_settings_integer(settings, "observations", 1, MOST_OBSERVATIONS, &observations, env->error));
  TRY(levada_settings_integer(settings, "actions", 1, MOST_ACTIONS, &actions, env->error));
  TRY(levada_settings_integer(settings, "episode_steps", 1, INT32_MAX, &episode_steps, env->error));
  TRY(levada_settings_number(settings, "delay_us", 0, 1e6, &delay_us, env->error));
  TRY(levada_settings_number(settings, "later_delay_us", 0, 1e6, &later_delay_us, env->error));
  TRY(levada_settings_integer(settings, "later_from", 0, INT64_MAX, &later_from, env->error));
  const char *kind = levada_settings_get(settings, "continuous");
  bool continuous = strcasecmp(kind, "true") == 0, discrete = strcasecmp(kind, "false") == 0;
  if (!continuous && !discrete && strcmp(kind, "auto") != 0)
    return levada_fail(env->error, LEVADA_INVALID, "continuous is '%.80s': expected true, false or auto", kind);
  *(synthetic *)env->state = (synthetic){(size_t)observations, (uint64_t)(delay_us * 1000),
                                         (uint64_t)(later_delay_us * 1000), (uint64_t)later_from};
  *spaces = (levada_spaces){.observations = (size_t)observations,
                            .choices = continuous ? 0 : (size_t)actions,
                            .actions = discrete ? 0 : (size_t)actions,
                            .low = low,
                            .high = high,
                            .time_limit = (uint64_t)episode_steps};
  return LEVADA_OK;
}

// Uniform with mean 0 and variance 1, from the low 16 bits.
static float noise(uint64_t bits) { return ((float)(bits & 0xFFFF) - 32767.5F) * (1.7320508F / 32768); }

static levada_status reset(levada_env *env) {
  const synthetic *state = env->state;
  uint64_t bits = 0;
  for (size_t i = 0; i < state->observations; i++, bits >>= 16) {
    if (i % 4 == 0) bits = random_bits(env->random.key, env->random.position++);
    env->observation[i] = noise(bits);
  }
  return LEVADA_OK;
}

// Uses CPU time, as a simulator would: a long gap between two readings is time that the thread spent off its core. The
// kernel's own clock for a thread costs a system call, and under some sandboxes moves in steps of milliseconds.
static void work_for(uint64_t time_ns) {
  for (uint64_t used_ns = 0, before_ns = clock_ns(); used_ns < time_ns;) {
    uint64_t now_ns = clock_ns();
    used_ns += size_min(now_ns - before_ns, LONGEST_TURN_NS);
    before_ns = now_ns;
  }
}

static levada_status step(levada_env *env) {
  synthetic *state = env->state;
  if (++state->steps == state->later_from) state->delay_ns = state->later_delay_ns;
  if (state->delay_ns > 0) work_for(state->delay_ns);
  env->reward = noise(random_bits(env->random.key, env->random.position++));
  return reset(env);
}

const levada_env_type rl_synthetic = {
    .size = sizeof(levada_env_type),
    .name = "Synthetic-v0",
    .summary = "Random observations and rewards of any size and cost, for benchmarks.",
    .settings = declared,
    .state_bytes = sizeof(synthetic),
    .reset = reset,
    .step = step,
    .create = create,
    .independent = true,
};
