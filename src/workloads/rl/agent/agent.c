#include "workloads/rl/agent/agent.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/base/tensors.h"
#include "workloads/rl/agent/algorithm.h"

void rl_agent_init(rl_agent *agent, const rl_config *config, const rl_sizes *sizes) {
  *agent = (rl_agent){*config, *sizes, .round_updates = 1};
  agent->capacity = size_max(config->buffer_size / config->n_envs, 1) * config->n_envs; // As SB3 rounds it.
  rl_recipe_init(&agent->recipe, config, sizes);
  if (config->train_freq_in_episodes) return;
  agent->round_steps = config->train_freq;
  if (config->gradient_steps < 0) agent->round_updates = config->train_freq * config->n_envs;
  if (config->gradient_steps > 0) agent->round_updates = (size_t)config->gradient_steps;
}

levada_status rl_agent_of(const levada_actor *actor, const rl_agent **out_agent, levada_error *error) {
  *out_agent = levada_actor_context(actor);
  if (*out_agent) return LEVADA_OK;
  levada_fail(error, LEVADA_INVALID, "this actor works only in the graph that training builds");
  return LEVADA_INVALID;
}

void rl_describe_transitions(levada_actor *actor, size_t port, const rl_agent *agent) {
  levada_actor_set_shape(actor, port,
                         &(levada_shape){LEVADA_F32, 2, {agent->config.n_envs, transition_floats(&agent->sizes)}});
  levada_actor_set_rate(actor, port, MODE_LEARN, (levada_rate){agent->round_steps, agent->round_updates});
}

void rl_describe_each_update(levada_actor *actor, size_t port, levada_dtype dtype, size_t elements) {
  levada_actor_set_shape(actor, port, &(levada_shape){dtype, 1, {elements}});
  levada_actor_set_rate(actor, port, MODE_COLLECT, (levada_rate){0});
}

levada_status rl_save_memory(levada_memory memory, const char *name, levada_shape shape, levada_tensors *tensors,
                             levada_error *error) {
  const char *host = levada_buffer_data(memory.buffer);
  if (host) return tensors_put(tensors, name, &shape, host + memory.offset_bytes, error);
  void *data = NULL;
  TRY(levada_tensors_add(tensors, name, &shape, &data, error));
  size_t bytes = tensors_find(tensors, name)->size_bytes;
  return bytes ? levada_memory_read(data, memory, bytes, error) : LEVADA_OK;
}

levada_status rl_load_memory(levada_memory memory, const char *name, levada_shape shape, const levada_tensors *tensors,
                             levada_error *error) {
  const void *data = NULL;
  TRY(levada_tensors_get(tensors, name, &shape, &data, error));
  size_t bytes = tensors_find(tensors, name)->size_bytes;
  return bytes ? levada_memory_write(memory, data, bytes, error) : LEVADA_OK;
}
