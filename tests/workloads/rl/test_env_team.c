// Independent environments on a team, beside the same ones stepped in order on the caller's thread.
#include "engine/run/support.h"
#include "workloads/rl/env_pool.h"
#include "workloads/rl/envs/envs.h"
#include "workloads/rl/tokens.h"

#include <float.h>
#include <time.h>
#include <xxhash.h>

// A hash of all that leaves a pool, in order.
typedef struct witness {
  const rl_env_pool *pool;
  uint64_t hash;
} witness;

static void note(witness *seen, const void *data, size_t size_bytes) {
  seen->hash = XXH64(data, size_bytes, seen->hash);
}

static void note_episode(void *context, const rl_episode *episode, uint64_t env_steps) {
  note(context, episode, sizeof *episode);
  note(context, &env_steps, sizeof env_steps);
}

static levada_status describe_player(levada_actor *actor, levada_error *error) {
  (void)error;
  const rl_env_pool *pool = ((const witness *)levada_actor_context(actor))->pool;
  const size_t floats[] = {observation_floats(&pool->sizes), pool->sizes.action};
  for (size_t p = 0; p < 2; p++)
    levada_actor_set_shape(actor, p, &(levada_shape){LEVADA_F32, 2, {pool->count, floats[p]}});
  return LEVADA_OK;
}

static levada_outcome play(levada_firing *firing) {
  witness *seen = firing->state;
  const rl_env_pool *pool = seen->pool;
  note(seen, firing->ports[0].data, pool->count * observation_floats(&pool->sizes) * sizeof(float));
  levada_random dice = levada_random_start(seen->hash, 0);
  for (size_t i = 0; i < pool->count * pool->sizes.action; i++) {
    double draw = levada_random_uniform(&dice, -1, 1);
    ((float *)firing->ports[1].data)[i] = pool->sizes.choices ? (float)(draw > 0) : (float)draw;
  }
  return LEVADA_FIRED;
}

static const levada_actor_type player =
    TYPE("player", .ports = PORTS(INPUT("in", 1), OUTPUT("out", 1)), .cpu = VARIANT(play), .describe = describe_player);

// With a team of 0 the type is taken as not independent. A failure is left in `failure`.
static uint64_t run(levada_env_type type, size_t copies, size_t team, uint64_t steps, levada_status expected) {
  type.independent = team > 0;
  rl_config config = {.algorithm = type.spaces.choices ? RL_DQN : RL_DDPG, .n_envs = copies, .seed = copies};
  rl_env_pool *pool = NULL;
  ASSERT_OK(rl_env_pool_create(&type, NULL, &config, STREAM_ENV, &pool, &failure));
  witness seen = {pool};
  pool->on_episode = note_episode;
  pool->on_episode_context = &seen;
  levada_graph *graph = new_graph();
  add(graph, "env", rl_env_pool_actor(pool).type, pool);
  add(graph, "player", &player, &seen);
  join(graph, "env.observations", "player.in");
  join(graph, "player.out", "env.actions");
  ASSERT_OK(levada_graph_prime(graph, "env.observations", NULL, 1, &failure));
  levada_job *job = NULL;
  ASSERT_OK(create_placed(graph, (plan_actor[2]){{.worker = team == 3, .team = team}}, NULL, &job));
  assert_int_equal(levada_job_run(job, 0, steps, &failure), expected);
  note(&seen, &pool->episodes, sizeof pool->episodes);
  assert_true(pool->episodes > 0);
  destroy(job, graph);
  rl_env_pool_destroy(pool);
  return seen.hash;
}

static void any_team_gives_the_bytes_of_one_thread(void **state) {
  (void)state;
  const levada_env_type *types[] = {&rl_cartpole, &rl_pendulum};
  const size_t counts[] = {1, 5, 131};
  for (size_t t = 0; t < COUNT_OF(types); t++)
    for (size_t c = 0; c < COUNT_OF(counts); c++) {
      uint64_t expected = run(*types[t], counts[c], 0, 210, LEVADA_OK);
      for (size_t team = 1; team <= 3; team++)
        assert_int_equal(run(*types[t], counts[c], team, 210, LEVADA_OK), expected);
    }
}

static levada_status start_tiny(levada_env *env) {
  env->observation[0] = FLT_MIN;
  return LEVADA_OK;
}

// The observation fades through the denormals. Copies from 2 on fail in their ninth step, the first of them slowest.
static levada_status fade(levada_env *env) {
  env->observation[0] *= 0.5F;
  if (env->observation[0] == 0) return levada_fail(env->error, LEVADA_FAILED, "flushed");
  if (++*(int *)env->state < 9 || env->index < 2) return LEVADA_OK;
  if (env->index == 2) nanosleep(&(struct timespec){0, 2000000}, NULL);
  return levada_fail(env->error, LEVADA_IO, "copy %zu is tired", env->index);
}

static const levada_env_type fading = {sizeof fading,
                                       "Fading",
                                       .spaces = {.observations = 1, .choices = 2, .time_limit = 3},
                                       .state_bytes = sizeof(int),
                                       .reset = start_tiny,
                                       .step = fade};

static void denormals_are_kept_and_the_lowest_failure_is_reported(void **state) {
  (void)state;
  uint64_t expected = run(fading, 7, 0, 20, LEVADA_IO);
  for (size_t team = 1; team <= 4; team++) {
    assert_int_equal(run(fading, 7, team, 20, LEVADA_IO), expected);
    assert_string_equal(failure.message, "Fading, environment 2, step 9 (step 3 of its episode): copy 2 is tired");
  }
}

static void a_type_from_before_the_flag_stays_on_the_callers_thread(void **state) {
  (void)state;
  levada_env_type old = rl_cartpole;
  old.name = "Old";
  old.size = offsetof(levada_env_type, independent);
  levada_catalogue *catalogue = NULL;
  ASSERT_OK(levada_catalogue_create(&catalogue, &failure));
  ASSERT_OK(levada_catalogue_add_env(catalogue, &old, &failure));
  levada_catalogue_destroy(catalogue);
  rl_env_pool *pool = NULL;
  ASSERT_OK(rl_env_pool_create(&old, NULL, &(rl_config){RL_DQN, .n_envs = 4}, 0, &pool, &failure));
  assert_int_equal(rl_env_pool_actor(pool).type->traits, LEVADA_STATEFUL | LEVADA_SIDE_EFFECTS | LEVADA_CALLER_THREAD);
  assert_int_equal(pool->group_count, 1);
  rl_env_pool_destroy(pool);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_team_gives_the_bytes_of_one_thread),
      cmocka_unit_test(denormals_are_kept_and_the_lowest_failure_is_reported),
      cmocka_unit_test(a_type_from_before_the_flag_stays_on_the_callers_thread),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
