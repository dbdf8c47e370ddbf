// The priorities actor against a plain array of doubles, on every device.
#include "engine/base/tensors.h"
#include "engine/device/conformance.h"
#include "engine/plan/plan.h"
#include "engine/run/job.h"
#include "workloads/rl/agent/sum_tree.h"
#include "workloads/rl/env_pool.h"

#include <float.h>
#include <inttypes.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { SANITIZED = true };
#else
enum { SANITIZED = false };
#endif

typedef enum answer { ORDINARY, WILD, NOT_A_NUMBER } answer;

typedef struct sample {
  uint32_t slot;
  uint64_t generation;
  float error;
} sample;

// Stands in for the store and the learner, and keeps the priorities that the actor should have.
typedef struct judge {
  rl_agent agent;
  levada_graph *graph;
  levada_job *job;
  levada_random random;
  answer answers;
  double *priorities, *draws, largest;
  uint64_t *generations, inserted, batches, updates, dropped, digest;
  sample *late;
  double worst_weight; // Its relative error.
  size_t empty_draws;
} judge;

static double priority_of(const rl_config *config, float error) {
  double priority = pow(fabs((double)error) + config->prioritized_replay_eps, config->prioritized_replay_alpha);
  return fmin(fmax(priority, 0x1p-20), 4096);
}

static void apply(judge *self, const sample *batch) {
  const rl_config *config = &self->agent.config;
  for (size_t i = 0; i < config->batch_size; i++) {
    bool stale = batch[i].generation != self->generations[batch[i].slot];
    self->dropped += stale;
    if (stale || !isfinite(batch[i].error) || (i + 1 < config->batch_size && batch[i + 1].slot == batch[i].slot))
      continue;
    self->priorities[batch[i].slot] = priority_of(config, batch[i].error);
    self->largest = fmax(self->largest, self->priorities[batch[i].slot]);
    self->updates++;
  }
}

static float make_error(judge *self) {
  static const float odd[] = {NAN, INFINITY, -INFINITY, 0, FLT_MAX, -FLT_MIN / 4};
  if (self->answers == NOT_A_NUMBER) return NAN;
  float unit = (float)levada_random_uniform(&self->random, -1, 1);
  if (self->answers == ORDINARY) return 0.05F + unit * unit * unit * unit;
  size_t kind = (size_t)levada_random_uniform(&self->random, 0, 400);
  return kind < COUNT_OF(odd) ? odd[kind] : unit * powf(10, (float)levada_random_uniform(&self->random, -7, 3));
}

// Beyond what rounding the two priorities to a leaf's units explains.
static void check_weights(judge *self, const uint32_t *slots, const float *weights) {
  const rl_config *config = &self->agent.config;
  double least = INFINITY, share = fmin(1, (double)self->inserted / (double)config->n_timesteps);
  double beta = config->prioritized_replay_beta0 + (1 - config->prioritized_replay_beta0) * share;
  for (size_t i = 0; i < config->batch_size; i++) least = fmin(least, self->priorities[slots[i]]);
  for (size_t i = 0; i < config->batch_size; i++) {
    double error = fabs(log((double)weights[i]) + beta * log(self->priorities[slots[i]] / least)) - 0x1p-20 / least;
    if (!(error <= self->worst_weight)) self->worst_weight = isnan(error) ? INFINITY : error;
  }
}

static void answer_batch(judge *self, const uint32_t *indices, float *out_errors) {
  const rl_config *config = &self->agent.config;
  const uint32_t *slots = indices + INDICES_HEADER_WORDS;
  sample *batch = self->late + self->batches % (config->priority_lag + 1) * config->batch_size;
  if (self->batches++ > config->priority_lag) apply(self, batch);
  for (; self->inserted < ((const nn_header *)indices)->clock; self->inserted++) {
    self->priorities[self->inserted % self->agent.capacity] = self->largest;
    self->generations[self->inserted % self->agent.capacity]++;
  }
  for (size_t i = 0; i < config->batch_size; i++) {
    self->empty_draws += slots[i] >= size_min(self->inserted, self->agent.capacity);
    if (self->empty_draws) return;
    out_errors[i] = make_error(self);
    batch[i] = (sample){slots[i], self->generations[slots[i]], out_errors[i]};
    self->draws[slots[i]]++;
    self->digest = random_bits(self->digest, (uint64_t)slots[config->batch_size + i] << 32 | slots[i]);
  }
  if (self->answers == WILD) check_weights(self, slots, (const float *)slots + config->batch_size);
}

static levada_outcome fire_judge(levada_firing *firing) {
  judge *self = firing->state;
  size_t batch_size = self->agent.config.batch_size;
  for (size_t i = 0; i < firing->count; i++)
    answer_batch(self, (const uint32_t *)firing->ports[0].data + i * indices_words(batch_size),
                 (float *)firing->ports[1].data + i * batch_size);
  return LEVADA_FIRED;
}

static levada_status describe_judge(levada_actor *actor, levada_error *error) {
  (void)error;
  size_t batch_size = ((const judge *)levada_actor_context(actor))->agent.config.batch_size;
  rl_describe_each_update(actor, 0, LEVADA_U32, indices_words(batch_size));
  rl_describe_each_update(actor, 1, LEVADA_F32, batch_size);
  return LEVADA_OK;
}

static levada_status describe_giver(levada_actor *actor, levada_error *error) {
  (void)error;
  rl_describe_transitions(actor, 0, levada_actor_context(actor));
  return LEVADA_OK;
}

static levada_outcome give(levada_firing *firing) {
  (void)firing;
  return LEVADA_FIRED;
}

static const levada_actor_type giver_type = {sizeof giver_type,
                                             "giver",
                                             .traits = LEVADA_STATEFUL,
                                             .describe = describe_giver,
                                             .ports = (const levada_port[]){{"out", LEVADA_OUTPUT, .rate = {1}}, {0}},
                                             .cpu = &(const levada_variant){sizeof(levada_variant), give}};

static const levada_actor_type judge_type = {
    sizeof judge_type,
    "judge",
    .traits = LEVADA_STATEFUL | LEVADA_SIDE_EFFECTS,
    .describe = describe_judge,
    .ports = (const levada_port[]){{"indices", LEVADA_INPUT, .rate = {1}}, {"errors", LEVADA_OUTPUT, .rate = {1}}, {0}},
    .cpu = &(const levada_variant){sizeof(levada_variant), fire_judge}};

static const char *tested(void) { return device_describe(device)->id; }

static rl_config plain_config(void) {
  return (rl_config){.seed = 3,
                     .n_timesteps = 600,
                     .buffer_size = 50,
                     .n_envs = 1,
                     .batch_size = 9,
                     .train_freq = 1,
                     .gradient_steps = 1,
                     .n_steps = 3,
                     .learning_rate = 0.01,
                     .gamma = 0.9,
                     .tau = 1,
                     .prioritized_replay = true,
                     .prioritized_replay_alpha = 0.6,
                     .prioritized_replay_beta0 = 0.4,
                     .prioritized_replay_eps = 1e-6,
                     .target_update_interval = 50,
                     .max_grad_norm = 10,
                     .double_q = true,
                     .dueling = true};
}

static levada_settings *options_for(const char *id) {
  levada_settings *options = NULL;
  ASSERT_OK(levada_settings_create(&options, &failure));
  ASSERT_OK(levada_settings_set(options, "device", "cpu", &failure));
  ASSERT_OK(levada_settings_set(options, "place.priorities", id, &failure));
  return options;
}

static judge *judge_create(const rl_config *config, const char *id, answer answers) {
  judge *self = new_array(1, sizeof *self);
  *self = (judge){.random = levada_random_start(config->seed, 0), .answers = answers, .largest = 1};
  rl_agent_init(&self->agent, config, &(rl_sizes){1, 1, 2});
  self->priorities = new_array(self->agent.capacity, sizeof(double));
  self->draws = new_array(self->agent.capacity, sizeof(double));
  self->generations = new_array(self->agent.capacity, sizeof(uint64_t));
  self->late = new_array((config->priority_lag + 1) * config->batch_size, sizeof(sample));
  levada_settings *options = options_for(id);
  ASSERT_OK(levada_graph_create(MODE_COUNT, &self->graph, &failure));
  ASSERT_OK(levada_graph_add(self->graph, "giver", &giver_type, NULL, &self->agent, &failure));
  ASSERT_OK(levada_graph_add(self->graph, "priorities", &rl_priorities_type, NULL, &self->agent, &failure));
  ASSERT_OK(levada_graph_add(self->graph, "judge", &judge_type, NULL, self, &failure));
  ASSERT_OK(levada_graph_connect(self->graph, "giver.out", "priorities.transitions", &failure));
  ASSERT_OK(levada_graph_connect(self->graph, "priorities.indices", "judge.indices", &failure));
  ASSERT_OK(levada_graph_connect(self->graph, "judge.errors", "priorities.errors", &failure));
  ASSERT_OK(levada_graph_prime(self->graph, "judge.errors", NULL, config->priority_lag + 1, &failure));
  ASSERT_OK(levada_job_create(self->graph, options, &self->job, &failure));
  levada_settings_destroy(options);
  return self;
}

static void judge_destroy(judge *self) {
  levada_job_destroy(self->job);
  levada_graph_destroy(self->graph);
  free(self->priorities), free(self->draws), free(self->generations), free(self->late), free(self);
}

static levada_tensors *save(levada_job *job, const char *actor) {
  levada_tensors *tensors = NULL;
  ASSERT_OK(levada_tensors_create(&tensors, &failure));
  ASSERT_OK(levada_job_save(job, actor, tensors, &failure));
  return tensors;
}

// The leaves are the judge's priorities, and each sum is exactly that of its children.
static void check_tree(const judge *self) {
  tree_shape shape = tree_shape_of(&self->agent);
  levada_tensors *saved = save(self->job, "priorities");
  const tensor *leaves = tensors_find(saved, "priorities");
  assert_int_equal(self->empty_draws, 0);
  assert_int_equal(leaves->shape.sizes[0], size_min(self->inserted, self->agent.capacity));
  uint64_t *sums = new_array(tree_sum_count(&shape), sizeof *sums),
           *children = new_array(tree_sum_count(&shape), sizeof *sums);
  ASSERT_OK(rl_priorities_read_sums(job_actor_state(self->job, "priorities"), sums, &failure));
  for (size_t slot = 0; slot < leaves->shape.sizes[0]; slot++) {
    uint32_t leaf = ((const uint32_t *)leaves->data)[slot];
    double expected = self->priorities[slot] * TREE_ONE;
    if (leaf == 0 || fabs(leaf - expected) > 0.5 + 4e-6 * expected)
      GIVE_UP("slot %zu has %u: expected %f", slot, leaf, expected);
    children[(shape.first_leaf + slot) / TREE_WIDTH - 1] += leaf;
  }
  for (size_t entry = TREE_WIDTH; entry < tree_sum_count(&shape); entry++)
    children[entry / TREE_WIDTH - 1] += sums[entry];
  assert_memory_equal(sums, children, tree_sum_count(&shape) * sizeof *sums);
  free(sums), free(children);
  levada_tensors_destroy(saved);
}

static uint64_t play(const rl_config *config, const char *id, uint64_t *dropped) {
  judge *self = judge_create(config, id, WILD);
  for (size_t part = 0; part < 3; part++) {
    ASSERT_OK(levada_job_run(self->job, MODE_COLLECT,
                             1 + config->buffer_size / config->n_envs / (part == 1 ? 1 : 3) % 100, &failure));
    ASSERT_OK(levada_job_run(self->job, MODE_LEARN, 6, &failure));
    check_tree(self);
  }
  assert_true(self->worst_weight < 2e-5);
  uint64_t digest = self->digest;
  *dropped += self->dropped;
  judge_destroy(self);
  return digest;
}

// New slots take the largest priority, late errors for overwritten slots and errors that are not finite are dropped,
// the weights are right, and the device draws the very slots and weights that plain C does.
static void random_settings_follow_the_rules(void **state) {
  (void)state;
  static const size_t capacities[] = {1, 15, 16, 17, 255, 256, 257, 4096, 4100, 70000};
  uint64_t dropped = 0;
  for (size_t i = 0; i < COUNT_OF(capacities); i++) {
    levada_random random = levada_random_start(i, 1);
    rl_config config = plain_config();
    config.seed = i, config.buffer_size = capacities[i], config.n_envs = 1 + capacities[i] / 1000 * 25;
    config.n_timesteps = 2 * capacities[i] + 50;
    config.batch_size = (size_t)levada_random_uniform(&random, 1, 31);
    config.train_freq = (size_t)levada_random_uniform(&random, 1, 12);
    config.gradient_steps = (int64_t)levada_random_uniform(&random, 1, 4);
    config.priority_lag = i % 4;
    config.prioritized_replay_alpha = i < 8 ? levada_random_uniform(&random, 0.3, 1) : (double)(i - 8);
    config.prioritized_replay_eps = i % 3 ? 1e-6 : 0.01;
    char *old = variable_replace("LEVADA_ISA", "scalar");
    uint64_t expected = play(&config, "cpu", &dropped);
    variable_restore("LEVADA_ISA", old);
    assert_int_equal(play(&config, tested(), &dropped), expected);
  }
  assert_true(dropped > 100);
}

// Stratified draws vary a little less than independent ones, so only the upper tail is a failure.
static void check_frequencies(judge *self, uint64_t batches) {
  size_t filled = size_min(self->inserted, self->agent.capacity);
  self->answers = NOT_A_NUMBER; // This holds the priorities still.
  ASSERT_OK(levada_job_run(self->job, MODE_LEARN, 1, &failure));
  memset(self->draws, 0, filled * sizeof *self->draws);
  ASSERT_OK(levada_job_run(self->job, MODE_LEARN, batches, &failure));
  check_tree(self);
  double total = 0, chi_square = 0;
  for (size_t slot = 0; slot < filled; slot++) total += self->priorities[slot];
  for (size_t slot = 0; slot < filled; slot++) {
    double expected = self->priorities[slot] / total * (double)(batches * self->agent.config.batch_size);
    double deviation = pow(self->draws[slot] - expected, 2) / expected;
    bool edge = slot == 0 || slot == filled - 1;
    if (edge && (expected < 25 || deviation > 16))
      GIVE_UP("slot %zu was drawn %g times: expected %g", slot, self->draws[slot], expected);
    chi_square += deviation;
  }
  print_message("%" PRIu64 " updates: chi-square %.0f over %zu slots\n", self->updates, chi_square, filled);
  assert_true(chi_square < (double)filled + 3.3 * sqrt(2 * (double)filled)); // p = 0.001
  self->answers = ORDINARY;
}

static void draws_follow_priorities_after_ten_million_updates(void **state) {
  (void)state;
  bool slow = SANITIZED || (address.backend != DEVICE_CPU && strcmp(device_describe(device)->kind, "gpu") != 0);
  uint64_t updates = slow ? 100000 : 10000000;
  rl_config config = plain_config();
  config.n_envs = 101, config.buffer_size = (slow ? 21 : 203) * config.n_envs, config.batch_size = 600;
  config.train_freq_in_episodes = true;
  judge *self = judge_create(&config, tested(), ORDINARY);
  for (uint64_t part = 1; part <= 2; part++) { // Part full, and then wrapped.
    ASSERT_OK(levada_job_run(self->job, MODE_COLLECT, config.buffer_size / config.n_envs * 3 / 4, &failure));
    while (self->updates < part * updates / 2) ASSERT_OK(levada_job_run(self->job, MODE_LEARN, 50, &failure));
    check_frequencies(self, config.buffer_size / 6);
  }
  judge_destroy(self);
}

static void damaged_state_is_refused(void **state) {
  (void)state;
  rl_config config = plain_config();
  judge *self = judge_create(&config, tested(), ORDINARY);
  for (size_t i = 0; i < 2; i++) {
    ASSERT_OK(levada_job_run(self->job, MODE_LEARN, 20, &failure));
    levada_tensors *saved = save(self->job, "priorities");
    *(uint32_t *)tensors_find(saved, i ? "pending" : "priorities")->data = i ? 40 : 0;
    assert_int_equal(levada_job_load(self->job, "priorities", saved, &failure), LEVADA_INVALID);
    levada_tensors_destroy(saved);
  }
  check_tree(self);
  judge_destroy(self);
}

// The whole training graph, with the store and the priorities on one device.
typedef struct training {
  rl_agent agent;
  rl_env_pool *pool;
  levada_graph *graph;
  levada_job *job;
} training;

static levada_status reset(levada_env *env) {
  env->observation[0] = (float)levada_random_normal(&env->random);
  return LEVADA_OK;
}

static levada_status step(levada_env *env) {
  env->reward = env->observation[0] * (double)env->choice;
  env->terminated = env->observation[0] > 1;
  return reset(env);
}

static const levada_env_type game = {sizeof game, "Game", .spaces = {.observations = 1, .choices = 2, .time_limit = 5},
                                     .reset = reset, .step = step};

static void training_build(training *t, const rl_config *config) {
  ASSERT_OK(rl_env_pool_create(&game, NULL, config, STREAM_ENV, &t->pool, &failure));
  rl_agent_init(&t->agent, config, &t->pool->sizes);
  ASSERT_OK(rl_graph_create(&t->agent, rl_env_pool_actor(t->pool), &t->graph, &failure));
}

// Bit `i` of `apart` gives actor number `i` a worker of its own.
static void training_start(training *t, const char *id, unsigned apart) {
  levada_settings *options = options_for(id);
  ASSERT_OK(levada_settings_set(options, "place.store", id, &failure));
  plan placed;
  ASSERT_OK(graph_check(t->graph, &failure));
  ASSERT_OK(plan_init(&placed, t->graph, options, 1, &failure));
  for (size_t a = 0; a < t->graph->actor_count; a++)
    if (apart >> a & 1) placed.actors[a].worker = placed.cores++;
  ASSERT_OK(job_create_planned(t->graph, &placed, NULL, &t->job, &failure));
  levada_settings_destroy(options);
}

static void training_deinit(training *t) {
  levada_job_destroy(t->job);
  levada_graph_destroy(t->graph);
  rl_env_pool_destroy(t->pool);
}

static void assert_same(const levada_tensors *expected, const levada_tensors *found) {
  const tensor *item = NULL;
  for (size_t i = 0; (item = tensors_at(expected, i)); i++) {
    const tensor *other = tensors_find(found, item->name);
    if (other->size_bytes != item->size_bytes || memcmp(item->data, other->data, item->size_bytes) != 0)
      GIVE_UP("%s differs", item->name);
  }
}

static levada_tensors *train(const training *t, size_t steps, size_t rounds) {
  ASSERT_OK(levada_job_run(t->job, MODE_COLLECT, steps, &failure));
  ASSERT_OK(levada_job_run(t->job, MODE_LEARN, rounds, &failure));
  return save(t->job, NULL);
}

// Each job first runs further than the state that it loads, whose buffer is part full.
static void state_moves_to_any_device_and_workers(void **state) {
  (void)state;
  static const unsigned splits[] = {0, 0x10, 0x8, 0x1E};
  for (size_t i = 0; i < COUNT_OF(splits); i++) {
    rl_config config = plain_config();
    config.n_envs = 2, config.train_freq = 1 + i % 2, config.gradient_steps = 3 - (int64_t)i % 3;
    config.lag = i % 3, config.priority_lag = (i + 1) % 3;
    training here, there;
    training_build(&here, &config), training_start(&here, "cpu", 0);
    training_build(&there, &config), training_start(&there, tested(), splits[i]);
    levada_tensors *middle = train(&here, 3, 4), *expected = train(&here, 2, 30);
    levada_tensors_destroy(train(&there, 40, 2));
    ASSERT_OK(levada_job_load(there.job, NULL, middle, &failure));
    levada_tensors *found = train(&there, 2, 30);
    assert_same(expected, found);
    levada_tensors_destroy(middle), levada_tensors_destroy(expected), levada_tensors_destroy(found);
    training_deinit(&here), training_deinit(&there);
  }
}

static levada_outcome fire_twice(levada_firing *firing) {
  const levada_actor_type *type =
      strcmp(firing->actor->name, "store") == 0 ? &rl_prioritized_store_type : &rl_priorities_type;
  const levada_variant *variant = address.backend == DEVICE_CPU ? type->cpu : type->cuda;
  variant->fire(firing);
  return variant->fire(firing);
}

// Whoever times an actor may do this, also before anything is stored.
static void tokens_may_come_twice_and_the_buffer_be_empty(void **state) {
  (void)state;
  for (size_t i = 0; i < 4; i++) {
    rl_config config = plain_config();
    config.train_freq_in_episodes = i / 2;
    training t;
    training_build(&t, &config);
    levada_actor *actor = NULL;
    ASSERT_OK(graph_find(t.graph, i % 2 ? "store" : "priorities", &actor, &failure));
    levada_actor_type type = *actor->type;
    levada_variant variant = *(address.backend == DEVICE_CPU ? type.cpu : type.cuda);
    variant.fire = fire_twice;
    type.cpu = type.cuda = type.opencl = &variant;
    actor->type = &type;
    training_start(&t, tested(), 0);
    levada_tensors_destroy(train(&t, 0, 3));
    levada_tensors *saved = train(&t, 7, 60);
    ASSERT_OK(levada_job_load(t.job, NULL, saved, &failure)); // This checks the tree.
    levada_tensors_destroy(saved);
    training_deinit(&t);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      DEVICE_TEST(random_settings_follow_the_rules), DEVICE_TEST(draws_follow_priorities_after_ten_million_updates),
      DEVICE_TEST(damaged_state_is_refused), DEVICE_TEST(state_moves_to_any_device_and_workers),
      DEVICE_TEST(tokens_may_come_twice_and_the_buffer_be_empty)};
  return run_conformance(tests, COUNT_OF(tests), false);
}
