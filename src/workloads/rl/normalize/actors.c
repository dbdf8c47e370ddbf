#include "engine/base/error.h"
#include "engine/base/tensors.h"
#include "workloads/rl/agent/agent.h"
#include "workloads/rl/normalize/normalize.h"
#include "workloads/rl/normalize/statistics.h"

#include <stdlib.h>
#include <string.h>

enum { OBSERVATIONS, OUTPUT, TRANSITIONS };

typedef struct tracker {
  const rl_agent *agent;
  rl_moments observed, returned;
  double *returns; // Each environment's, discounted up to its latest step.
  rl_scale *scales;
} tracker;

static levada_shape observations_shape(const rl_agent *agent) {
  return (levada_shape){LEVADA_F32, 2, {agent->config.n_envs, observation_floats(&agent->sizes)}};
}

static levada_status describe_normalize(levada_actor *actor, levada_error *error) {
  const rl_agent *agent = NULL;
  TRY(rl_agent_of(actor, &agent, error));
  levada_shape shape = observations_shape(agent);
  for (size_t port = OBSERVATIONS; port <= OUTPUT; port++) {
    levada_actor_set_shape(actor, port, &shape);
    if (agent->round_steps == 0) levada_actor_set_rate(actor, port, MODE_LEARN, (levada_rate){0});
  }
  return LEVADA_OK;
}

// It fires once a round, and looks at the observations that follow the round.
static levada_status describe_moments(levada_actor *actor, levada_error *error) {
  const rl_agent *agent = NULL;
  TRY(rl_agent_of(actor, &agent, error));
  size_t steps = agent->round_steps;
  levada_shape observations = observations_shape(agent), statistics = rl_statistics_shape(&agent->sizes);
  levada_actor_set_shape(actor, OBSERVATIONS, &observations);
  levada_actor_set_rate(actor, OBSERVATIONS, MODE_LEARN, (levada_rate){steps, .peek = steps > 0});
  rl_describe_transitions(actor, TRANSITIONS, agent);
  levada_actor_set_rate(actor, TRANSITIONS, MODE_LEARN, (levada_rate){steps});
  levada_actor_set_shape(actor, OUTPUT, &statistics);
  levada_actor_set_rate(actor, OUTPUT, MODE_COLLECT, (levada_rate){0});
  return LEVADA_OK;
}

static void destroy(void *state) {
  tracker *self = state;
  if (!self) return;
  rl_moments_deinit(&self->observed);
  rl_moments_deinit(&self->returned);
  free(self->returns);
  free(self->scales);
  free(self);
}

static levada_status create_normalize(levada_actor *actor, void **out_state, levada_error *error) {
  tracker *self = *out_state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "the statistics");
  const rl_agent *agent = self->agent = levada_actor_context(actor);
  self->scales = calloc(agent->sizes.observation + 1, sizeof *self->scales);
  if (!self->scales) return fail_memory(error, "the statistics");
  for (size_t i = 0; i <= agent->sizes.observation; i++) self->scales[i] = RL_NO_SCALE;
  return rl_moments_init(&self->observed, agent->config.normalize.observations ? agent->sizes.observation : 0, error);
}

static levada_status create_moments(levada_actor *actor, void **out_state, levada_error *error) {
  TRY(create_normalize(actor, out_state, error));
  tracker *self = *out_state;
  self->returns = calloc(self->agent->config.n_envs, sizeof *self->returns);
  return self->returns ? rl_moments_init(&self->returned, 1, error) : fail_memory(error, "the statistics");
}

static void observe(tracker *self, const float *observations) {
  const rl_agent *agent = self->agent;
  rl_moments_add_rows(&self->observed, observations, agent->config.n_envs, observation_floats(&agent->sizes));
}

static void refresh_scales(tracker *self) {
  const rl_normalizing *rules = &self->agent->config.normalize;
  const rl_layout *layout = self->agent->layout;
  const double *means = rl_moments_means(&self->observed), *variances = rl_moments_variances(&self->observed);
  for (size_t p = 0, start = 0; rules->observations && p < layout->count; start += layout->parts[p++].floats)
    for (size_t i = start; layout->parts[p].kind == RL_BOX && i < start + layout->parts[p].floats; i++)
      self->scales[i] = rl_scale_of(means[i], variances[i], rules->epsilon, rules->clip_obs);
}

static levada_outcome fire_normalize(levada_firing *firing) {
  tracker *self = firing->state;
  size_t width = self->agent->sizes.observation;
  const float *row = firing->ports[OBSERVATIONS].data;
  float *out_row = firing->ports[OUTPUT].data;
  for (size_t step = 0; step < firing->count; step++) {
    observe(self, row);
    refresh_scales(self);
    for (size_t env = 0; env < self->agent->config.n_envs; env++)
      for (size_t i = 0; i <= width; i++) *out_row++ = rl_scale_apply(self->scales[i], *row++);
  }
  return LEVADA_FIRED;
}

// `observations` are those that the step began with, and the next ones follow them.
static void count_step(tracker *self, const float *observations, const float *transitions) {
  const rl_config *config = &self->agent->config;
  const rl_sizes *sizes = &self->agent->sizes;
  size_t stride = observation_floats(sizes);
  if (self->observed.values[0] < 1) observe(self, observations);
  observe(self, observations + config->n_envs * stride);
  double gamma = rl_normalize_gamma(config);
  for (size_t env = 0; env < config->n_envs; env++) {
    bool starts = observations[env * stride + sizes->observation] != 0;
    double reward = transitions[env * transition_floats(sizes) + sizes->observation + sizes->action];
    self->returns[env] = starts ? reward : self->returns[env] * gamma + reward;
  }
  rl_moments_add_values(&self->returned, self->returns, config->n_envs);
}

static void write_statistics(tracker *self, rl_scale *out_scales) {
  const rl_normalizing *rules = &self->agent->config.normalize;
  size_t width = self->agent->sizes.observation;
  refresh_scales(self);
  if (rules->rewards)
    self->scales[width] = rl_scale_of(0, *rl_moments_variances(&self->returned), rules->epsilon, rules->clip_reward);
  memcpy(out_scales, self->scales, (width + 1) * sizeof *out_scales);
}

static levada_outcome fire_moments(levada_firing *firing) {
  tracker *self = firing->state;
  const rl_agent *agent = self->agent;
  const float *observations = firing->ports[OBSERVATIONS].data, *transitions = firing->ports[TRANSITIONS].data;
  size_t envs = agent->config.n_envs, steps = firing->mode == MODE_LEARN ? agent->round_steps : 1;
  for (size_t i = 0; i < firing->count; i++) {
    for (size_t step = i * steps; step < (i + 1) * steps; step++)
      count_step(self, observations + step * envs * observation_floats(&agent->sizes),
                 transitions + step * envs * transition_floats(&agent->sizes));
    if (firing->mode == MODE_LEARN)
      write_statistics(self, (rl_scale *)firing->ports[OUTPUT].data + i * (agent->sizes.observation + 1));
  }
  return LEVADA_FIRED;
}

// The doubles that are saved under one name.
typedef struct block {
  const char *name;
  double *values;
  levada_shape shape;
} block;

// Null values past the last.
static block block_at(const tracker *self, size_t index) {
  const block blocks[] = {
      {"observed", self->observed.values, {LEVADA_F64, 1, {rl_moments_doubles(&self->observed)}}},
      {"returned", self->returned.values, {LEVADA_F64, 1, {rl_moments_doubles(&self->returned)}}},
      {"returns", self->returns, {LEVADA_F64, 1, {self->agent->config.n_envs}}},
      {0},
  };
  return blocks[index];
}

static levada_status save(void *state, levada_tensors *tensors, levada_error *error) {
  block each;
  for (size_t i = 0; (each = block_at(state, i)).values; i++)
    TRY(tensors_put_copy(tensors, each.name, &each.shape, each.values, error));
  return LEVADA_OK;
}

static levada_status load(void *state, const levada_tensors *tensors, levada_error *error) {
  block each;
  for (size_t i = 0; (each = block_at(state, i)).values; i++)
    TRY(tensors_take(tensors, each.name, &each.shape, each.values, error));
  return LEVADA_OK;
}

levada_status rl_moments_export(const void *state, levada_tensors *tensors, levada_error *error) {
  const tracker *self = state;
  if (!self) return LEVADA_OK;
  return rl_statistics_write(&self->agent->config, self->agent->layout, &self->observed, &self->returned, tensors,
                             error);
}

const levada_actor_type rl_normalize_type = {
    .size = sizeof rl_normalize_type,
    .name = "normalize",
    .summary = "Scales observations by their running mean and variance, for acting.",
    .ports =
        (const levada_port[]){{"observations", LEVADA_INPUT, .rate = {1}}, {"scaled", LEVADA_OUTPUT, .rate = {1}}, {0}},
    .traits = LEVADA_STATEFUL,
    .cpu = &(const levada_variant){sizeof(levada_variant), fire_normalize, create_normalize, destroy, .save = save,
                                   .load = load},
    .describe = describe_normalize,
};

const levada_actor_type rl_moments_type = {
    .size = sizeof rl_moments_type,
    .name = "moments",
    .summary = "Keeps the running moments of observations and returns, by which batches are scaled.",
    .ports = (const levada_port[]){{"observations", LEVADA_INPUT, .rate = {1, .peek = 1}},
                                   {"statistics", LEVADA_OUTPUT, .rate = {1}},
                                   {"transitions", LEVADA_INPUT, .rate = {1}},
                                   {0}},
    .traits = LEVADA_STATEFUL,
    .cpu = &(const levada_variant){sizeof(levada_variant), fire_moments, create_moments, destroy, .save = save,
                                   .load = load},
    .describe = describe_moments,
};
