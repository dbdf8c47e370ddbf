#include "workloads/rl/driven/graph.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"

#include <stdlib.h>
#include <string.h>

// An accelerator's launches are recorded with the schedule in them, and only a batch's clocks change. So the rate falls
// from TOP_RATE to 0 over LAST_CLOCK, and each batch names the clock at which it has the wanted value. The clock before
// lies one MOVE back for each move of the target, and differs at all only where a round begins.
#define TOP_RATE 1024.0
#define LAST_CLOCK ((uint64_t)1 << 62)
enum { MOVE = 2 };

void rl_desk_dictate(rl_desk *desk, double learning_rate, bool begins_round, uint64_t target_moves) {
  uint64_t clock = LAST_CLOCK - (uint64_t)(learning_rate / TOP_RATE * (double)LAST_CLOCK) / MOVE * MOVE;
  desk->header = (nn_header){clock, begins_round ? clock - MOVE * target_moves + 1 : clock};
}

static size_t observations_floats(const rl_agent *agent) {
  return agent->config.n_envs * observation_floats(&agent->sizes);
}
static size_t actions_floats(const rl_agent *agent) { return agent->config.n_envs * agent->sizes.action; }
static size_t rows_floats(const rl_agent *agent) { return agent->recipe.batch_size * agent->recipe.batch_width; }
static const rl_agent *agent_of(const levada_actor *actor) {
  return &((const rl_desk *)levada_actor_context(actor))->agent;
}

static levada_status describe_rows(levada_actor *actor, size_t row_floats) {
  levada_actor_set_shape(actor, 0, &(levada_shape){LEVADA_F32, 2, {agent_of(actor)->config.n_envs, row_floats}});
  levada_actor_set_rate(actor, 0, MODE_LEARN, (levada_rate){0});
  return LEVADA_OK;
}

static levada_status describe_observe(levada_actor *actor, levada_error *error) {
  (void)error;
  return describe_rows(actor, observation_floats(&agent_of(actor)->sizes));
}

static levada_status describe_take(levada_actor *actor, levada_error *error) {
  (void)error;
  return describe_rows(actor, agent_of(actor)->sizes.action);
}

static levada_status describe_feed(levada_actor *actor, levada_error *error) {
  (void)error;
  const nn_recipe *recipe = &agent_of(actor)->recipe;
  rl_describe_each_update(actor, 0, LEVADA_F32, nn_batch_floats(recipe->batch_size, recipe->batch_width));
  return LEVADA_OK;
}

static levada_outcome observe(levada_firing *firing) {
  const rl_desk *self = firing->state;
  size_t floats = observations_floats(&self->agent);
  for (size_t i = 0; i < firing->count; i++)
    memcpy((float *)firing->ports[0].data + i * floats, self->observations, floats * sizeof(float));
  return LEVADA_FIRED;
}

static levada_outcome take(levada_firing *firing) {
  const rl_desk *self = firing->state;
  memcpy(self->actions, firing->ports[0].data, actions_floats(&self->agent) * sizeof(float));
  return LEVADA_FIRED;
}

static levada_outcome feed(levada_firing *firing) {
  rl_desk *self = firing->state;
  const nn_recipe *recipe = &self->agent.recipe;
  for (size_t i = 0; i < firing->count; i++, self->rows += self->advance) {
    float *token = (float *)firing->ports[0].data + i * nn_batch_floats(recipe->batch_size, recipe->batch_width);
    memcpy(token, &self->header, sizeof self->header);
    memcpy(token + NN_HEADER_FLOATS, self->rows, rows_floats(&self->agent) * sizeof(float));
    self->header.clock_before = self->header.clock;
  }
  return LEVADA_FIRED;
}

#define END_TYPE(end, type_summary, port, direction)                                                                   \
  {                                                                                                                    \
    .size = sizeof(levada_actor_type), .name = #end, .summary = (type_summary),                                        \
    .ports = (const levada_port[]){{port, direction, .rate = {1}}, {0}},                                               \
    .traits = LEVADA_STATEFUL | LEVADA_CALLER_THREAD, .cpu = &(const levada_variant){sizeof(levada_variant), end},     \
    .describe = describe_##end                                                                                         \
  }

static const levada_actor_type ends[] = {
    END_TYPE(observe, "Gives the caller's observations.", "observations", LEVADA_OUTPUT),
    END_TYPE(take, "Hands actions to the caller.", "actions", LEVADA_INPUT),
    END_TYPE(feed, "Gives the caller's batches.", "batches", LEVADA_OUTPUT),
};

levada_status rl_desk_init(rl_desk *desk, const rl_config *config, const rl_sizes *sizes, size_t burst,
                           levada_error *error) {
  *desk = (rl_desk){0};
  rl_agent *agent = &desk->agent;
  rl_agent_init(agent, config, sizes);
  agent->driven = true;
  agent->round_steps = 0;
  agent->round_updates = burst;
  nn_schedule *schedule = &agent->recipe.schedule;
  schedule->learning_rate = (float)TOP_RATE;
  schedule->falls_until = LAST_CLOCK;
  if (schedule->follow_interval) schedule->follow_interval = MOVE;
  desk->advance = rows_floats(agent);

  TRY(levada_graph_create(MODE_COUNT, &desk->graph, error));
  levada_graph *graph = desk->graph;
  for (size_t i = 0; i < COUNT_OF(ends); i++) TRY(levada_graph_add(graph, ends[i].name, &ends[i], NULL, desk, error));
  TRY(levada_graph_add(graph, "act", &rl_act_type, NULL, agent, error));
  TRY(levada_graph_add(graph, "learn", &rl_learn_type, NULL, agent, error));
  TRY(levada_graph_connect(graph, "observe.observations", "act.observations", error));
  TRY(levada_graph_connect(graph, "act.actions", "take.actions", error));
  TRY(levada_graph_connect(graph, "feed.batches", "learn.batches", error));
  TRY(levada_graph_connect(graph, "learn.weights", "act.weights", error));
  return levada_graph_prime(graph, "learn.weights", NULL, 1, error);
}

void rl_desk_deinit(rl_desk *desk) {
  levada_graph_destroy(desk->graph);
  free(desk->made_up);
  *desk = (rl_desk){0};
}

levada_status rl_desk_make_up(rl_desk *desk, levada_error *error) {
  const rl_agent *agent = &desk->agent;
  size_t read = size_max(rows_floats(agent), observations_floats(agent));
  float *floats = desk->made_up = calloc(read + actions_floats(agent), sizeof *floats);
  if (!floats) return fail_memory(error, "a rehearsal");
  levada_random random = levada_random_start(0, 0);
  for (size_t i = 0; i < read; i++) floats[i] = (float)levada_random_uniform(&random, -1, 1); // As a choice, that is 0.
  desk->observations = desk->rows = floats;
  desk->actions = floats + read;
  desk->advance = 0;
  rl_desk_dictate(desk, 1e-4, false, 0);
  return LEVADA_OK;
}
