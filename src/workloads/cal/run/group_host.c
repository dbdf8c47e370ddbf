// A group on the CPU: the slices of a batch are a team's tiles.
#include "workloads/cal/run/group.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// In the guessed operations of cal_cadence.
enum { TILE_WORK = 400000, MOST_TILES = 128, WARM_UPS_A_TILE = 16 };

typedef struct on_host {
  cal_runner runner;
  void *state, *next;
  // Of the batch under way.
  void *ports[CAL_MOST_GROUP_PORTS];
  size_t iterations, each;
  atomic_bool trouble;
  int counts[MOST_TILES][CAL_MOST_GROUP_PORTS / 2];
} on_host;

static void point(on_host *self, const levada_firing *firing) {
  const cal_group *group = self->runner.node->group;
  for (size_t p = 0; p < group->port_count; p++)
    self->ports[p] = (char *)firing->ports[p].data + firing->ports[p].moved * cal_bytes(group->ports[p].container);
}

static levada_status resume(cal_runner *runner, const levada_firing *firing, long long *report) {
  on_host *self = (on_host *)runner;
  point(self, firing);
  runner->node->entry->resume(cal_runner_stop(runner), self->state, self->ports, report);
  return LEVADA_OK;
}

static void run_tile(void *context, size_t tile) {
  on_host *self = context;
  size_t first = tile * self->each, last = size_min(first + self->each, self->iterations);
  if (self->runner.node->entry->slice(cal_runner_stop(&self->runner), self->state,
                                      last == self->iterations ? self->next : NULL, self->ports, (int)first, (int)last,
                                      self->counts[tile]))
    atomic_store(&self->trouble, true);
}

static size_t compact(const on_host *self, size_t port, size_t tiles) {
  const cal_group *group = self->runner.node->group;
  size_t token_bytes = cal_bytes(group->ports[port].container), sent = 0;
  char *tokens = self->ports[port];
  for (size_t tile = 0; tile < tiles; tile++) {
    size_t count = (size_t)self->counts[tile][port - group->input_count];
    memmove(tokens + sent * token_bytes, tokens + tile * self->each * group->ports[port].tokens * token_bytes,
            count * token_bytes);
    sent += count;
  }
  return sent;
}

static levada_status batch(cal_runner *runner, const levada_firing *firing, size_t *iterations, long long *report) {
  on_host *self = (on_host *)runner;
  const cal_group *group = runner->node->group;
  // A multiple of a vector's lanes, which the compiler may fill with iterations.
  self->each = round_up(size_max((size_t)ceil(TILE_WORK / group->work), WARM_UPS_A_TILE * group->warm_up), 16);
  self->iterations = *iterations = size_min(*iterations, self->each * MOST_TILES);
  size_t tiles = divide_up(self->iterations, self->each);
  point(self, firing);
  atomic_store(&self->trouble, false);
  levada_actor_parallel(firing->actor, tiles, run_tile, self);
  report[CAL_REPORT_SITE] = atomic_load(&self->trouble);
  if (report[CAL_REPORT_SITE]) return LEVADA_OK;
  for (size_t p = group->input_count; group->varies && p < group->port_count; p++)
    report[CAL_REPORT_PORTS + p] = (long long)compact(self, p, tiles);
  void *old = self->state;
  self->state = self->next;
  self->next = old;
  return LEVADA_OK;
}

static levada_status create(levada_actor *actor, void **out_state, levada_error *error) {
  on_host *self = *out_state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "an actor");
  self->runner = (cal_runner){.resume = resume, batch};
  TRY(cal_runner_open(&self->runner, actor, &self->state, error));
  self->next = calloc(1, self->runner.node->entry->state_bytes);
  return self->next ? LEVADA_OK : fail_memory(error, "an actor");
}

static void destroy(void *state) {
  on_host *self = state;
  if (!self) return;
  cal_node_close(self->runner.node);
  free(self->state);
  free(self->next);
  free(self);
}

static levada_status save(void *state, levada_tensors *tensors, levada_error *error) {
  const on_host *self = state;
  void *data = NULL;
  TRY(cal_runner_save(&self->runner, tensors, &data, error));
  memcpy(data, self->state, self->runner.node->entry->state_bytes);
  return LEVADA_OK;
}

static levada_status load(void *state, const levada_tensors *tensors, levada_error *error) {
  on_host *self = state;
  const void *data = NULL;
  TRY(cal_runner_load(&self->runner, tensors, &data, error));
  memcpy(self->state, data, self->runner.node->entry->state_bytes);
  return LEVADA_OK;
}

const levada_variant cal_host_variant = {sizeof cal_host_variant, cal_runner_fire,  create, destroy, .save = save, load,
                                         cal_runner_flush,        cal_runner_commit};
