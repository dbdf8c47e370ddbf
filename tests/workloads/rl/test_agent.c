// Exploration and replay against their distributions, and saved state, on every device.
#include "engine/base/tensors.h"
#include "engine/device/conformance.h"
#include "workloads/rl/agent/agent.h"
#include "workloads/rl/env_pool.h"

#include <math.h>

enum { ENVS = 50, STEPS = 200, EPISODE = 40 };

// What the environments were told to do, by step and copy.
static float told[STEPS][ENVS][2];

static levada_status reset(levada_env *env) {
  env->observation[0] = 1;
  return LEVADA_OK;
}

static levada_status step(levada_env *env) {
  size_t *steps = env->state;
  float *row = told[(*steps)++ % STEPS][env->index];
  row[0] = env->action ? env->action[0] : (float)env->choice;
  row[1] = env->action ? env->action[1] : 0;
  env->reward = row[0] + levada_random_normal(&env->random);
  return LEVADA_OK;
}

static const float low[] = {-1, -1}, high[] = {1, 1};
static const levada_env_type recorder = {
    .size = sizeof recorder,
    .name = "Recorder",
    .spaces = {.observations = 1, .choices = 4, .actions = 2, .low = low, .high = high, .time_limit = EPISODE},
    .state_bytes = sizeof(size_t),
    .reset = reset,
    .step = step,
};

typedef struct run {
  rl_env_pool *pool;
  rl_trainer *trainer;
  rl_progress progress;
} run;

static rl_config plain_config(rl_algorithm algorithm) {
  return (rl_config){algorithm,
                     .seed = 7,
                     .n_timesteps = (uint64_t)STEPS * ENVS,
                     .buffer_size = 1000,
                     .n_envs = ENVS,
                     .batch_size = 5,
                     .train_freq = 1,
                     .learning_rate = 0.01,
                     .gamma = 0.9,
                     .tau = 0.1,
                     .target_update_interval = 100,
                     .max_grad_norm = 10};
}

static levada_settings *options_with(const char *key) {
  levada_settings *options = NULL;
  ASSERT_OK(levada_settings_create(&options, &failure));
  ASSERT_OK(levada_settings_set(options, key, device_describe(device)->id, &failure));
  return options;
}

// `option` is the job's option that names the device under test.
static run start(const rl_config *config, const char *option) {
  run r = {0};
  levada_settings *options = options_with(option);
  ASSERT_OK(rl_env_pool_create(&recorder, NULL, config, STREAM_ENV, &r.pool, &failure));
  ASSERT_OK(rl_trainer_prepare(config, &r.pool->sizes, rl_env_pool_actor(r.pool), &r.trainer, &failure));
  ASSERT_OK(rl_trainers_start(&r.trainer, 1, NULL, options, &failure));
  levada_settings_destroy(options);
  return r;
}

static void advance(run *r) {
  ASSERT_OK(rl_trainer_run(r->trainer, UINT64_MAX, &failure));
  ASSERT_OK(rl_trainer_observe(r->trainer, &r->progress, &failure));
}

static void finish(run *r) {
  while (!r->progress.done) advance(r);
}

static void destroy(run *r) {
  rl_trainer_destroy(r->trainer);
  rl_env_pool_destroy(r->pool);
}

// With no updates and one observation, the greedy action never changes.
static void collect(rl_config config) {
  run r = start(&config, "place.act");
  finish(&r);
  destroy(&r);
}

static void assert_near(double found, double expected, double tolerance) {
  if (!(fabs(found - expected) <= tolerance)) GIVE_UP("%g: expected %g within %g", found, expected, tolerance);
}

// The mean over `steps` steps from `first` of (action[i] - centre[i]) * (action[j] `lag` steps on - centre[j]).
static double covariance(size_t first, size_t steps, size_t i, size_t j, size_t lag, const float centre[2]) {
  double sum = 0;
  for (size_t s = first; s < first + steps; s++)
    for (size_t e = 0; e < ENVS; e++) sum += (told[s][e][i] - centre[i]) * (told[s + lag][e][j] - centre[j]);
  return sum / (double)(steps * ENVS);
}

static bool all_alike(size_t s) {
  for (size_t e = 1; e < ENVS; e++)
    if (told[s][e][0] != told[s][0][0]) return false;
  return true;
}

static void epsilon_follows_its_schedule(void **state) {
  (void)state;
  enum { WARM_UP = 20, SEEDS = 10 };
  rl_config config = plain_config(RL_DQN);
  config.learning_starts = (uint64_t)WARM_UP * ENVS;
  config.exploration_initial_eps = 0.9, config.exploration_final_eps = 0.2, config.exploration_fraction = 0.6;
  double random_steps[STEPS / 20] = {0}, choices[4] = {0};
  for (config.seed = 0; config.seed < SEEDS; config.seed++) {
    collect(config);
    for (size_t s = 0; s < STEPS; s++) random_steps[s / 20] += !all_alike(s); // One draw decides for all the copies.
    for (size_t i = 0; i < (size_t)WARM_UP * ENVS; i++) choices[(int)told[i / ENVS][i % ENVS][0]]++;
  }
  assert_near(random_steps[0], WARM_UP * SEEDS, 0);
  for (size_t window = 1; window < COUNT_OF(random_steps); window++)
    assert_near(random_steps[window] / (20 * SEEDS), fmax(0.2, 0.9 - 0.7 * ((double)window + 0.5) / 6), 0.11);
  for (size_t i = 0; i < 4; i++) assert_near(choices[i] / (WARM_UP * ENVS * SEEDS), 0.25, 0.02);
}

static void find_greedy_action(float out_action[2]) {
  collect(plain_config(RL_DDPG));
  memcpy(out_action, told[0][0], sizeof told[0][0]);
  assert_true(all_alike(STEPS - 1) && fabsf(out_action[0]) < 0.97F && fabsf(out_action[1]) < 0.97F);
}

static void warm_up_is_uniform_and_noise_is_normal(void **state) {
  (void)state;
  const float zero[2] = {0};
  float greedy[2];
  find_greedy_action(greedy);
  rl_config config = plain_config(RL_DDPG);
  config.learning_starts = 100 * (uint64_t)ENVS, config.noise_type = RL_NOISE_NORMAL, config.noise_std = 0.005;
  collect(config);
  double variance = config.noise_std * config.noise_std;
  for (size_t i = 0; i < 2; i++) {
    assert_near(covariance(0, 100, i, i, 0, zero), 1.0 / 3, 0.02);
    assert_near(covariance(0, 99, i, i, 1, zero), 0, 0.02);
    assert_near(covariance(100, 100, i, i, 0, greedy) / variance, 1, 0.08);
    assert_near(covariance(100, 99, i, i, 1, greedy) / variance, 0, 0.06);
  }
  assert_near(covariance(100, 100, 0, 1, 0, greedy) / variance, 0, 0.06);
  assert_false(all_alike(150));
}

static void ornstein_uhlenbeck_noise_grows_and_restarts(void **state) {
  (void)state;
  float greedy[2];
  find_greedy_action(greedy);
  rl_config config = plain_config(RL_DDPG);
  config.noise_type = RL_NOISE_ORNSTEIN_UHLENBECK, config.noise_std = 0.01;
  collect(config);
  double expected = 0;
  for (size_t age = 0; age < EPISODE; age++) {
    expected = expected * pow(1 - 0.15 * 0.01, 2) + config.noise_std * config.noise_std * 0.01;
    double found = 0;
    for (size_t i = 0; i < 2 * STEPS / EPISODE; i++)
      found += covariance(i / 2 * EPISODE + age, 1, i % 2, i % 2, 0, greedy);
    assert_near(found / (2.0 * STEPS / EPISODE) / expected, 1, 0.25);
  }
}

// With one observation, an environment's action changes only with its matrix.
static void sde_gives_each_environment_its_own_matrix_and_the_variance_of_its_features(void **state) {
  (void)state;
  rl_config config = plain_config(RL_SAC);
  config.policy_layers = (rl_layers){1, {40}}, config.train_freq = 4, config.ent_coef = 1;
  config.sde = (rl_sde){true, .log_std_init = -6};
  run r = start(&config, "place.act");
  finish(&r);
  levada_tensors *weights = NULL;
  ASSERT_OK(levada_tensors_create(&weights, &failure));
  ASSERT_OK(rl_trainer_policy(r.trainer, weights, &failure));
  const float *slopes = tensors_find(weights, "actor.latent_pi.0.weight")->data;
  const float *biases = tensors_find(weights, "actor.latent_pi.0.bias")->data;
  double variance = 0;
  for (size_t unit = 0; unit < 40; unit++) variance += pow(fmax(slopes[unit] + biases[unit], 0) * exp(-6), 2);
  levada_tensors_destroy(weights);
  destroy(&r);
  float centre[2] = {0};
  for (size_t i = 0; i < (size_t)STEPS * ENVS * 2; i++) {
    float *action = &told[i / 2 / ENVS][i / 2 % ENVS][i % 2];
    *action = atanhf(*action);
    centre[i % 2] += *action / (STEPS * ENVS);
  }
  for (size_t s = 1; s < STEPS; s++) assert_true(!all_alike(s) && (told[s][7][1] == told[s - 1][7][1]) == (s % 4 != 0));
  for (size_t i = 0; i < 2; i++) {
    assert_near(covariance(0, STEPS, i, i, 0, centre) / variance, 1, 0.12);
    assert_near(covariance(0, STEPS - 4, i, i, 4, centre) / variance, 0, 0.08);
  }
  assert_near(covariance(0, STEPS, 0, 1, 0, centre) / variance, 0, 0.08);
}

enum { SLOTS = 12, BATCH = 30, ROUND_BATCHES = 100, WIDTH = 5 };

// Numbers the transitions that it gives the store, and counts how often each comes back.
typedef struct tally {
  float given;
  double drawn[64];
} tally;

static levada_outcome give(levada_firing *firing) {
  tally *self = firing->state;
  for (size_t i = 0; i < firing->count * WIDTH; i++) {
    ((float *)firing->ports[0].data)[i] = self->given + 0.125F * (float)(i % WIDTH);
    self->given += i % WIDTH == WIDTH - 1;
  }
  return LEVADA_FIRED;
}

static levada_outcome take(levada_firing *firing) {
  tally *self = firing->state;
  for (size_t i = 0; i < firing->count * BATCH; i++) {
    const float *token = (const float *)firing->ports[0].data + i / BATCH * nn_batch_floats(BATCH, WIDTH);
    const float *row = token + NN_HEADER_FLOATS + i % BATCH * WIDTH;
    if (row[WIDTH - 1] != row[0] + 0.5F) return LEVADA_ERROR;
    self->drawn[(int)row[0]]++;
  }
  return LEVADA_FIRED;
}

static levada_status describe_taker(levada_actor *actor, levada_error *error) {
  (void)error;
  levada_actor_set_shape(actor, 0, &(levada_shape){LEVADA_F32, 1, {nn_batch_floats(BATCH, WIDTH)}});
  levada_actor_set_rate(actor, 0, MODE_COLLECT, (levada_rate){0});
  return LEVADA_OK;
}

static void check_draws(size_t round_steps, size_t rounds) {
  const levada_actor_type giver = {
      sizeof giver, "giver", .traits = LEVADA_STATEFUL,
      .ports = (const levada_port[]){{"out", LEVADA_OUTPUT, {LEVADA_F32, 2, {1, WIDTH}}, {1}}, {0}},
      .cpu = &(const levada_variant){sizeof(levada_variant), give}};
  const levada_actor_type taker = {sizeof taker,
                                   "taker",
                                   .traits = LEVADA_STATEFUL,
                                   .describe = describe_taker,
                                   .ports = (const levada_port[]){{"in", LEVADA_INPUT, .rate = {1}}, {0}},
                                   .cpu = &(const levada_variant){sizeof(levada_variant), take}};
  rl_config config = plain_config(RL_DQN);
  config.n_envs = 1, config.buffer_size = SLOTS, config.batch_size = BATCH;
  config.train_freq = round_steps, config.gradient_steps = ROUND_BATCHES;
  static rl_agent agent;
  rl_agent_init(&agent, &config, &(rl_sizes){1, 1, 2});
  tally counts = {0};
  levada_graph *graph = NULL;
  levada_job *job = NULL;
  levada_settings *options = options_with("device");
  ASSERT_OK(levada_graph_create(MODE_COUNT, &graph, &failure));
  ASSERT_OK(levada_graph_add(graph, "giver", &giver, NULL, &counts, &failure));
  ASSERT_OK(levada_graph_add(graph, "store", &rl_store_type, NULL, &agent, &failure));
  ASSERT_OK(levada_graph_add(graph, "taker", &taker, NULL, &counts, &failure));
  ASSERT_OK(levada_graph_connect(graph, "giver.out", "store.transitions", &failure));
  ASSERT_OK(levada_graph_connect(graph, "store.batches", "taker.in", &failure));
  ASSERT_OK(levada_job_create(graph, options, &job, &failure));
  for (size_t given = round_steps; given <= rounds * round_steps; given += round_steps) {
    memset(counts.drawn, 0, sizeof counts.drawn);
    ASSERT_OK(levada_job_run(job, MODE_LEARN, 1, &failure));
    size_t held = given < SLOTS ? given : SLOTS;
    for (size_t i = 0; i < COUNT_OF(counts.drawn); i++) {
      double expected = i < given && i + held >= given ? (double)BATCH * ROUND_BATCHES / (double)held : 0;
      assert_near(counts.drawn[i], expected, 4.5 * sqrt(expected));
    }
  }
  levada_job_destroy(job);
  levada_graph_destroy(graph);
  levada_settings_destroy(options);
}

static void draws_are_uniform_over_the_latest_transitions(void **state) {
  (void)state;
  check_draws(5, 6);  // Part full, and then wrapped.
  check_draws(29, 2); // A round is longer than the buffer.
}

static levada_tensors *save(run *r) {
  levada_tensors *tensors = NULL;
  ASSERT_OK(levada_tensors_create(&tensors, &failure));
  ASSERT_OK(levada_job_save(rl_trainer_job(r->trainer), NULL, tensors, &failure));
  return tensors;
}

static void assert_same_state(run *first, run *second) {
  levada_tensors *expected = save(first), *found = save(second);
  const tensor *item = NULL;
  for (size_t i = 0; (item = tensors_at(expected, i)); i++)
    if (memcmp(item->data, tensors_at(found, i)->data, item->size_bytes) != 0) GIVE_UP("%s differs", item->name);
  levada_tensors_destroy(expected), levada_tensors_destroy(found);
}

// On the CPU the network is large enough to use the team, which the thread sanitizer then watches.
static void a_loaded_job_goes_on_as_the_saved_one_does(void **state) {
  (void)state;
  rl_config config = plain_config(RL_DDPG);
  config.gradient_steps = 1, config.noise_type = RL_NOISE_ORNSTEIN_UHLENBECK, config.noise_std = 0.3;
  config.n_timesteps = 100 * (uint64_t)ENVS;
  config.normalize = (rl_normalizing){true, true, 10, 10, 1e-8, -1};
  if (address.backend == DEVICE_CPU) config.critic_layers = (rl_layers){2, {100, 90}}, config.batch_size = 60;
  run first = start(&config, "device"), second = start(&config, "device");
  advance(&first);
  assert_false(first.progress.done);
  levada_tensors *middle = save(&first);
  ASSERT_OK(levada_job_load(rl_trainer_job(second.trainer), NULL, middle, &failure));
  finish(&first), finish(&second);
  assert_same_state(&first, &second);
  assert_int_equal(second.progress.updates, 100);
  levada_tensors_destroy(middle);
  destroy(&first), destroy(&second);
}

static void delays_and_draws_go_on_after_a_load_in_the_middle_of_a_round(void **state) {
  (void)state;
  if (address.backend != DEVICE_CPU && strcmp(device_describe(device)->kind, "gpu") != 0) skip(); // Slow to compile.
  for (rl_algorithm algorithm = RL_TD3; algorithm <= RL_SAC; algorithm++) {
    rl_config config = plain_config(algorithm);
    config.n_envs = 1, config.train_freq_in_episodes = true, config.gradient_steps = 9;
    config.n_critics = 2, config.policy_delay = config.target_update_interval = 3;
    config.target_policy_noise = config.target_noise_clip = config.ent_coef = 0.5, config.ent_coef_learned = true;
    if (address.backend == DEVICE_CPU) config.critic_layers = (rl_layers){2, {70, 60}}, config.batch_size = 53;
    run first = start(&config, "device"), second = start(&config, "device");
    levada_job *saved = rl_trainer_job(first.trainer), *loaded = rl_trainer_job(second.trainer);
    ASSERT_OK(levada_job_run(saved, MODE_COLLECT, EPISODE, &failure));
    ASSERT_OK(levada_job_run(saved, MODE_LEARN, 5, &failure));
    levada_tensors *middle = save(&first);
    ASSERT_OK(levada_job_load(loaded, NULL, middle, &failure));
    ASSERT_OK(levada_job_run(saved, MODE_LEARN, 4, &failure));
    ASSERT_OK(levada_job_run(loaded, MODE_LEARN, 4, &failure));
    assert_same_state(&first, &second);
    levada_tensors_destroy(middle);
    destroy(&first), destroy(&second);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      DEVICE_TEST(epsilon_follows_its_schedule),
      DEVICE_TEST(warm_up_is_uniform_and_noise_is_normal),
      DEVICE_TEST(ornstein_uhlenbeck_noise_grows_and_restarts),
      DEVICE_TEST(sde_gives_each_environment_its_own_matrix_and_the_variance_of_its_features),
      DEVICE_TEST(draws_are_uniform_over_the_latest_transitions),
      DEVICE_TEST(a_loaded_job_goes_on_as_the_saved_one_does),
      DEVICE_TEST(delays_and_draws_go_on_after_a_load_in_the_middle_of_a_round)};
  return run_conformance(tests, COUNT_OF(tests), false);
}
