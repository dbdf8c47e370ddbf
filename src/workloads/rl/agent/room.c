#include "workloads/rl/agent/room.h"

#include "engine/base/error.h"
#include "engine/device/cpu/cpu.h"
#include "engine/device/device.h"
#include "engine/graph/graph.h"
#include "engine/run/job.h"

#include <string.h>

static levada_status check_seeds_fit(size_t seeds, double each_bytes, const char *device, uint64_t memory_bytes,
                                     levada_error *error) {
  if (seeds == 1 || (double)seeds * each_bytes <= (double)memory_bytes) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "%zu seeds need %.1f GiB, and %s has %.1f GiB of memory: train at most %.0f at once, or lower "
                     "buffer_size or net_arch",
                     seeds, (double)seeds * each_bytes / 0x1p30, device, (double)memory_bytes / 0x1p30,
                     fmax(floor((double)memory_bytes / each_bytes), 1));
}

// Wherever a seed learns, the host holds its networks and their targets twice: the snapshot, and what was published.
static double copied_bytes(const rl_agent *agent) {
  double floats = 0;
  for (const nn_model *model = agent->recipe.models; model < agent->recipe.models + agent->recipe.model_count; model++)
    floats += (double)model->network.floats * (model->target_name ? 2 : 1);
  return 2 * floats * sizeof(float);
}

levada_status rl_room_check_networks(const rl_agent *agent, size_t seeds, levada_error *error) {
  return check_seeds_fit(seeds, copied_bytes(agent), "cpu", cpu_memory_bytes(), error);
}

// On the host, only the part of a buffer that the run fills takes memory.
static double held_bytes(const rl_tenant *tenant, const device_info *device, bool has_store) {
  const rl_agent *agent = tenant->agent;
  bool host = device->address.backend == DEVICE_CPU;
  double capacity = (double)agent->capacity, used = host ? fmin((double)agent->config.n_timesteps / capacity, 1) : 1;
  size_t row_floats = transition_floats(&agent->sizes) - (agent->config.cnn ? agent->sizes.observation : 0);
  double replay = (double)rl_priorities_bytes(tenant->priorities, device->id);
  if (has_store) replay += capacity * (double)row_floats * sizeof(float);
  return used * replay + (double)nn_learner_bytes(tenant->learner, device->id) + (host ? copied_bytes(agent) : 0);
}

levada_status rl_room_check(const rl_tenant *first, size_t seeds, levada_error *error) {
  if (!first->agent->config.cnn) TRY(rl_store_check_room(first->store, first->learner, first->priorities, error));
  levada_actor *store = NULL;
  TRY(graph_find(first->graph, "store", &store, error));
  for (size_t actor = 0; actor < first->graph->actor_count; actor++) {
    const device_info *device = job_actor_device(first->job, actor);
    bool has_store = strcmp(device->id, job_actor_device(first->job, store->id)->id) == 0;
    TRY(check_seeds_fit(seeds, held_bytes(first, device, has_store), device->id, device->memory_bytes, error));
  }
  return LEVADA_OK;
}
