// Times prioritised replay through the priorities and store actors: replay DEVICE SLOTS BATCH_SIZE OBSERVATION BATCHES
//
// Every float of a transition but `terminated` is its number. A stand-in for the learner answers each batch with random
// errors, four times as large for an odd number, so the odd ones' share of the draws shows that priorities work.
#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/random.h"
#include "workloads/rl/agent/agent.h"

#include <stdio.h>
#include <stdlib.h>

enum { NOISE_FLOATS = 65521, SWEEPS = 8 };

static struct {
  rl_agent agent;
  levada_graph *graph;
  levada_job *job;
  levada_settings *options;
  float noise[NOISE_FLOATS];
  size_t given, drawn, odd, wrong;
} bench;

static levada_status describe_giver(levada_actor *actor, levada_error *error) {
  (void)error;
  rl_describe_transitions(actor, 0, &bench.agent);
  return LEVADA_OK;
}

static levada_outcome give(levada_firing *firing) {
  size_t width = transition_floats(&bench.agent.sizes);
  float *row = firing->ports[0].data;
  for (size_t i = 0; i < firing->count; i++, row += width, bench.given++)
    for (size_t column = 0; column < width; column++)
      row[column] = column == bench.agent.sizes.observation + 2 ? 0 : (float)bench.given;
  return LEVADA_FIRED;
}

static levada_status describe_judge(levada_actor *actor, levada_error *error) {
  (void)error;
  const nn_recipe *recipe = &bench.agent.recipe;
  rl_describe_each_update(actor, 0, LEVADA_F32, nn_batch_floats(recipe->batch_size, recipe->batch_width));
  rl_describe_each_update(actor, 1, LEVADA_F32, recipe->batch_size);
  return LEVADA_OK;
}

// The loop through the errors has one token, so a call is one firing.
static levada_outcome judge(levada_firing *firing) {
  size_t batch_size = bench.agent.recipe.batch_size, width = bench.agent.recipe.batch_width;
  const float *row = (const float *)firing->ports[0].data + NN_HEADER_FLOATS;
  float *errors = firing->ports[1].data;
  for (size_t i = 0; i < batch_size; i++, row += width) {
    int odd = (int)row[0] & 1;
    float weight = row[bench.agent.sizes.observation + 3];
    errors[i] = bench.noise[bench.drawn++ % NOISE_FLOATS] * (float)(1 + 3 * odd);
    bench.odd += (size_t)odd;
    bench.wrong += row[width - 1] != row[0] || !(weight > 0 && weight <= 1);
  }
  return LEVADA_FIRED;
}

static const levada_actor_type giver_type = {
    .size = sizeof giver_type,
    .name = "giver",
    .ports = (const levada_port[]){{"transitions", LEVADA_OUTPUT, .rate = {1}}, {0}},
    .traits = LEVADA_STATEFUL | LEVADA_SIDE_EFFECTS,
    .cpu = &(const levada_variant){sizeof(levada_variant), give},
    .describe = describe_giver,
};

static const levada_actor_type judge_type = {
    .size = sizeof judge_type,
    .name = "judge",
    .ports = (const levada_port[]){{"batches", LEVADA_INPUT, .rate = {1}}, {"errors", LEVADA_OUTPUT, .rate = {1}}, {0}},
    .traits = LEVADA_STATEFUL | LEVADA_SIDE_EFFECTS,
    .cpu = &(const levada_variant){sizeof(levada_variant), judge},
    .describe = describe_judge,
};

static levada_status start(const char *device, levada_error *error) {
  TRY(levada_graph_create(MODE_COUNT, &bench.graph, error));
  TRY(levada_graph_add(bench.graph, "giver", &giver_type, NULL, NULL, error));
  TRY(levada_graph_add(bench.graph, "priorities", &rl_priorities_type, NULL, &bench.agent, error));
  TRY(levada_graph_add(bench.graph, "store", &rl_prioritized_store_type, NULL, &bench.agent, error));
  TRY(levada_graph_add(bench.graph, "judge", &judge_type, NULL, NULL, error));
  TRY(levada_graph_connect(bench.graph, "giver.transitions", "priorities.transitions", error));
  TRY(levada_graph_connect(bench.graph, "giver.transitions", "store.transitions", error));
  TRY(levada_graph_connect(bench.graph, "priorities.indices", "store.indices", error));
  TRY(levada_graph_connect(bench.graph, "store.batches", "judge.batches", error));
  TRY(levada_graph_connect(bench.graph, "judge.errors", "priorities.errors", error));
  TRY(levada_graph_prime(bench.graph, "judge.errors", NULL, 1, error));
  TRY(levada_settings_create(&bench.options, error));
  TRY(levada_settings_set(bench.options, "device", device, error));
  TRY(levada_settings_set(bench.options, "threads", "1", error));
  return levada_job_create(bench.graph, bench.options, &bench.job, error);
}

static levada_status run(char **arguments, levada_error *error) {
  rl_config config = {.n_timesteps = UINT32_MAX,
                      .buffer_size = strtoull(arguments[1], NULL, 10),
                      .n_envs = 1,
                      .batch_size = strtoull(arguments[2], NULL, 10),
                      .train_freq_in_episodes = true, // So that collecting and learning are modes apart.
                      .prioritized_replay = true,
                      .prioritized_replay_alpha = 0.6,
                      .prioritized_replay_beta0 = 0.4,
                      .prioritized_replay_eps = 1e-6};
  uint64_t batches = strtoull(arguments[4], NULL, 10);
  rl_agent_init(&bench.agent, &config, &(rl_sizes){strtoull(arguments[3], NULL, 10), 1, 2});
  levada_random random = levada_random_start(0, 0);
  for (size_t i = 0; i < NOISE_FLOATS; i++) bench.noise[i] = (float)levada_random_uniform(&random, 0.025, 0.25);
  TRY(start(arguments[0], error));
  TRY(levada_job_run(bench.job, MODE_COLLECT, config.buffer_size, error));
  // Until nearly every slot has a random priority.
  TRY(levada_job_run(bench.job, MODE_LEARN, SWEEPS * config.buffer_size / config.batch_size, error));
  bench.odd = 0;
  uint64_t begin = clock_ns();
  TRY(levada_job_run(bench.job, MODE_LEARN, batches, error));
  printf("{\"microseconds\": %.3f, \"odd_share\": %.4f, \"wrong\": %zu}\n",
         (double)(clock_ns() - begin) / 1e3 / (double)batches,
         (double)bench.odd / (double)(batches * config.batch_size), bench.wrong);
  return LEVADA_OK;
}

int main(int count, char **arguments) {
  if (count != 6) {
    fputs("usage: replay DEVICE SLOTS BATCH_SIZE OBSERVATION BATCHES\n", stderr);
    return 2;
  }
  levada_error error;
  levada_status status = run(arguments + 1, &error);
  if (status != LEVADA_OK) fprintf(stderr, "%s\n", error.message);
  levada_job_destroy(bench.job);
  levada_graph_destroy(bench.graph);
  levada_settings_destroy(bench.options);
  return status != LEVADA_OK;
}
