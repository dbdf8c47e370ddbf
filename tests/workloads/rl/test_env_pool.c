// The pool's side of mistakes that other libraries have shipped: episode ends, action bounds, NaN and saved state.
#include "workloads/rl/env_pool.h"

#include "engine/base/error.h"
#include "workloads/rl/envs/envs.h"

#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

// An environment that counts: its observation is 100 * its index + 10 * its episode + its step.
typedef struct script {
  int terminate_at, truncate_at, spoil_at;
  double spoilt_reward;
  float spoilt_observation;
  float action[2];
  int64_t choice;
} script;

typedef struct counter {
  int episode, step;
} counter;

static levada_status observe(levada_env *env) {
  const counter *state = env->state;
  env->observation[0] = (float)(100 * (int)env->index + 10 * state->episode + state->step);
  return LEVADA_OK;
}

static levada_status reset(levada_env *env) {
  counter *state = env->state;
  *state = (counter){state->episode + 1, 0};
  return observe(env);
}

static levada_status step(levada_env *env) {
  counter *state = env->state;
  script *play = env->context;
  state->step++;
  env->terminated = state->step == play->terminate_at;
  env->truncated = state->step == play->truncate_at;
  env->reward = 0.5;
  play->choice = env->choice;
  if (env->action) memcpy(play->action, env->action, sizeof play->action);
  observe(env);
  if (state->step == play->spoil_at && env->index == 1) {
    env->reward = play->spoilt_reward;
    env->observation[0] = play->spoilt_observation;
  }
  return LEVADA_OK;
}

static levada_env_type counting(script *play, levada_spaces spaces) {
  spaces.observations = 1;
  return (levada_env_type){sizeof(levada_env_type), "Counting",     .spaces = spaces, .state_bytes = sizeof(counter),
                           .context = play,         .reset = reset, .step = step};
}

static rl_env_pool *start(const levada_env_type *type, size_t copies) {
  rl_config config = {.algorithm = type->spaces.choices ? RL_DQN : RL_DDPG, .n_envs = copies};
  rl_env_pool *pool = NULL;
  float observations[16];
  assert_int_equal(rl_env_pool_create(type, NULL, &config, STREAM_ENV, &pool, NULL), LEVADA_OK);
  assert_int_equal(rl_env_pool_reset(pool, observations, NULL), LEVADA_OK);
  return pool;
}

// Two copies whose episodes end at their second step.
static void check_ending(script play, uint64_t time_limit, float terminated) {
  levada_env_type type = counting(&play, (levada_spaces){.choices = 2, .time_limit = time_limit});
  rl_env_pool *pool = start(&type, 2);
  const float expected_transitions[3][10] = {{10, 0, 0.5F, 0, 11, 110, 1, 0.5F, 0, 111},
                                             {11, 0, 0.5F, terminated, 12, 111, 1, 0.5F, terminated, 112},
                                             {20, 0, 0.5F, 0, 21, 120, 1, 0.5F, 0, 121}};
  const float expected_observations[3][4] = {{11, 0, 111, 0}, {20, 1, 120, 1}, {21, 0, 121, 0}};
  for (size_t i = 0; i < 3; i++) {
    float observations[4], transitions[10];
    assert_int_equal(rl_env_pool_step(pool, (float[]){0, 1}, observations, transitions, NULL), LEVADA_OK);
    assert_memory_equal(transitions, expected_transitions[i], sizeof transitions);
    assert_memory_equal(observations, expected_observations[i], sizeof observations);
  }
  assert_int_equal(pool->episodes, 2);
  assert_int_equal(pool->steps, 6);
  rl_env_pool_destroy(pool);
}

static void a_cut_off_episode_keeps_its_last_observation_and_bootstraps(void **state) {
  (void)state;
  check_ending((script){0}, 2, 0);
  check_ending((script){.truncate_at = 2}, 0, 0);
}

static void termination_wins_over_the_time_limit(void **state) {
  (void)state;
  check_ending((script){.terminate_at = 2}, 0, 1);
  check_ending((script){.terminate_at = 2, .truncate_at = 2}, 2, 1);
}

static void uneven_bounds_are_mapped_once_in_each_dimension(void **state) {
  (void)state;
  script play = {0};
  const float low[] = {1, -30}, high[] = {5, 10};
  levada_env_type type = counting(&play, (levada_spaces){.actions = 2, .low = low, .high = high});
  rl_env_pool *pool = start(&type, 1);
  const float given[][2] = {{-1, 1}, {1, -1}, {0, 0.5F}, {1.5F, -1.5F}},
              mapped[][2] = {{1, 10}, {5, -30}, {3, 0}, {5, -30}};
  for (size_t i = 0; i < COUNT_OF(given); i++) {
    float observation[2], transition[6];
    assert_int_equal(rl_env_pool_step(pool, given[i], observation, transition, NULL), LEVADA_OK);
    assert_memory_equal(play.action, mapped[i], sizeof play.action);
    assert_memory_equal(transition + 1, given[i], sizeof given[i]);
  }
  rl_env_pool_destroy(pool);
}

static void choices_are_offset_only_for_the_environment(void **state) {
  (void)state;
  script play = {0};
  levada_env_type type = counting(&play, (levada_spaces){.choices = 3, .first_choice = -5});
  rl_env_pool *pool = start(&type, 1);
  float observation[2], transition[5];
  assert_int_equal(rl_env_pool_step(pool, (float[]){2}, observation, transition, NULL), LEVADA_OK);
  assert_true(play.choice == -3 && transition[1] == 2);
  assert_int_equal(rl_env_pool_step(pool, (float[]){3}, observation, transition, NULL), LEVADA_INVALID);
  rl_env_pool_destroy(pool);
}

static void bounds_without_a_finite_width_are_refused(void **state) {
  (void)state;
  const float bounds[][2] = {{-FLT_MAX, FLT_MAX}, {0, INFINITY}, {NAN, 1}, {1, 0}};
  for (size_t i = 0; i < COUNT_OF(bounds); i++) {
    const float low[] = {0, bounds[i][0]}, high[] = {1, bounds[i][1]};
    levada_env_type type = counting(NULL, (levada_spaces){.actions = 2, .low = low, .high = high});
    rl_env_pool *pool = NULL;
    levada_error error;
    assert_int_equal(rl_env_pool_create(&type, NULL, &(rl_config){RL_DDPG, .n_envs = 1}, 0, &pool, &error),
                     LEVADA_INVALID);
    assert_non_null(strstr(error.message, "action 1 has the bounds"));
    assert_null(pool);
  }
}

static void the_first_value_that_is_not_finite_is_located(void **state) {
  (void)state;
  const struct {
    script play;
    const char *message;
  } cases[] = {
      {{.spoil_at = 1, .spoilt_observation = NAN}, "observation[0] is NaN"},
      {{.spoil_at = 1, .spoilt_observation = -INFINITY}, "observation[0] is infinite"},
      {{.spoil_at = 1, .spoilt_reward = NAN}, "the reward is NaN"},
      {{.spoil_at = 1, .spoilt_reward = 1e300}, "the reward is too large for float32"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    script play = cases[i].play;
    levada_env_type type = counting(&play, (levada_spaces){.choices = 2});
    rl_env_pool *pool = start(&type, 2);
    float observations[4], transitions[10];
    levada_error error;
    assert_int_equal(rl_env_pool_step(pool, (float[]){0, 0}, observations, transitions, &error), LEVADA_NOT_FINITE);
    assert_non_null(strstr(error.message, "Counting, environment 1, step 1 "));
    assert_non_null(strstr(error.message, cases[i].message));
    rl_env_pool_destroy(pool);
  }
}

static void a_loaded_pool_carries_on_as_the_saved_one(void **state) {
  (void)state;
  rl_env_pool *saved = start(&rl_pendulum, 2), *loaded = start(&rl_pendulum, 2), *smaller = start(&rl_pendulum, 1);
  const float actions[] = {0.5F, -1};
  float observations[8], expected[18], found[18];
  for (int i = 0; i < 250; i++)
    assert_int_equal(rl_env_pool_step(saved, actions, observations, expected, NULL), LEVADA_OK);
  assert_memory_not_equal(observations, observations + 4, 3 * sizeof(float));
  levada_tensors *tensors = NULL;
  assert_int_equal(levada_tensors_create(&tensors, NULL), LEVADA_OK);
  assert_int_equal(rl_env_type.cpu->save(saved, tensors, NULL), LEVADA_OK);
  assert_int_equal(rl_env_type.cpu->load(loaded, tensors, NULL), LEVADA_OK);
  assert_int_equal(rl_env_type.cpu->load(smaller, tensors, NULL), LEVADA_INVALID);
  for (int i = 0; i < 250; i++) {
    assert_int_equal(rl_env_pool_step(saved, actions, observations, expected, NULL), LEVADA_OK);
    assert_int_equal(rl_env_pool_step(loaded, actions, observations, found, NULL), LEVADA_OK);
    assert_memory_equal(found, expected, sizeof found);
  }
  assert_true(loaded->steps == 1000 && loaded->episodes == 4);
  assert_true(loaded->copies[1].episode.reward == saved->copies[1].episode.reward);
  levada_tensors_destroy(tensors);
  rl_env_pool_destroy(saved);
  rl_env_pool_destroy(loaded);
  rl_env_pool_destroy(smaller);
}

static void forget(levada_env *env) { (void)env; }

// Stacks of three frames: one step before saving, and two after loading.
static void check_loading(void (*destroy)(levada_env *), const float expected[2][9]) {
  script play = {0};
  levada_env_type type = counting(&play, (levada_spaces){.choices = 2});
  type.destroy = destroy;
  const rl_config config = {RL_DQN, .n_envs = 1, .n_steps = 2, .frame_stack = 3};
  rl_env_pool *pools[2];
  float observation[4], transition[9];
  for (size_t i = 0; i < 2; i++) {
    assert_int_equal(rl_env_pool_create(&type, NULL, &config, STREAM_ENV, &pools[i], NULL), LEVADA_OK);
    assert_int_equal(rl_env_pool_reset(pools[i], observation, NULL), LEVADA_OK);
  }
  assert_int_equal(rl_env_pool_step(pools[0], (float[]){1}, observation, transition, NULL), LEVADA_OK);
  levada_tensors *tensors = NULL;
  assert_int_equal(levada_tensors_create(&tensors, NULL), LEVADA_OK);
  assert_int_equal(rl_env_type.cpu->save(pools[0], tensors, NULL), LEVADA_OK);
  assert_int_equal(rl_env_type.cpu->load(pools[1], tensors, NULL), LEVADA_OK);
  for (size_t i = 0; i < 2; i++) {
    assert_int_equal(rl_env_pool_step(pools[1], (float[]){1}, observation, transition, NULL), LEVADA_OK);
    assert_memory_equal(transition, expected[i], sizeof transition);
    assert_true(observation[3] == (destroy && i == 0 ? 1 : 0));
  }
  assert_true(pools[1]->steps == 3 && pools[1]->episodes == 0);
  levada_tensors_destroy(tensors);
  for (size_t i = 0; i < 2; i++) rl_env_pool_destroy(pools[i]);
}

static void a_stack_of_frames_is_saved_with_its_episode(void **state) {
  (void)state;
  check_loading(NULL, (const float[2][9]){{0, 10, 11, 1, 0.5F, 0, 10, 11, 12}, {10, 11, 12, 1, 0.5F, 0, 11, 12, 13}});
}

static void a_state_that_cannot_be_saved_ends_its_episode_as_a_time_limit(void **state) {
  (void)state;
  check_loading(forget, (const float[2][9]){{0, 10, 11, 1, 0, -1, 0, 10, 11}, {0, 0, 20, 1, 0.5F, 0, 0, 20, 21}});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_cut_off_episode_keeps_its_last_observation_and_bootstraps),
      cmocka_unit_test(termination_wins_over_the_time_limit),
      cmocka_unit_test(uneven_bounds_are_mapped_once_in_each_dimension),
      cmocka_unit_test(choices_are_offset_only_for_the_environment),
      cmocka_unit_test(bounds_without_a_finite_width_are_refused),
      cmocka_unit_test(the_first_value_that_is_not_finite_is_located),
      cmocka_unit_test(a_loaded_pool_carries_on_as_the_saved_one),
      cmocka_unit_test(a_stack_of_frames_is_saved_with_its_episode),
      cmocka_unit_test(a_state_that_cannot_be_saved_ends_its_episode_as_a_time_limit),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
