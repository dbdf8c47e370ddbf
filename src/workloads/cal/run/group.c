#include "workloads/cal/run/group.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"

#include <stdlib.h>

enum { MOST_TOKENS = 1 << 28 }; // The generated code counts in `int`.

static levada_status check_report(const cal_runner *self, const long long *report, levada_error *error) {
  if (!report[CAL_REPORT_SITE]) return LEVADA_OK;
  return cal_node_fault(self->node, (int)report[CAL_REPORT_SITE], report[CAL_REPORT_VALUE], report[CAL_REPORT_LENGTH],
                        error);
}

levada_status cal_runner_open(cal_runner *self, const levada_actor *actor, void **out_state, levada_error *error) {
  self->node = cal_node_of(actor);
  self->limit = MOST_TOKENS;
  TRY(cal_node_open(actor, error));
  *out_state = calloc(1, self->node->entry->state_bytes);
  if (!*out_state) return fail_memory(error, "an actor");
  long long report[CAL_REPORT_CELLS];
  self->node->entry->begin(cal_runner_stop(self), *out_state, report);
  return check_report(self, report, error);
}

static size_t left_in(const levada_span *span) { return size_min(span->count - span->moved, MOST_TOKENS); }

static size_t iterations_ready(const cal_runner *self, const levada_firing *firing) {
  const cal_group *group = self->node->group;
  size_t count = self->whole ? self->limit : 0;
  for (size_t p = 0; p < group->port_count; p++)
    if (group->ports[p].tokens) count = size_min(count, left_in(&firing->ports[p]) / group->ports[p].tokens);
  return count;
}

// A batch that meets trouble is halved, until the firing that causes it is run alone and reports it.
static levada_status run_batch(cal_runner *self, levada_firing *firing, size_t iterations, bool *out_done) {
  const cal_group *group = self->node->group;
  long long report[CAL_REPORT_CELLS] = {0};
  TRY(self->batch(self, firing, &iterations, report));
  *out_done = !report[CAL_REPORT_SITE];
  self->limit = *out_done ? size_min(2 * self->limit, MOST_TOKENS) : iterations / 2;
  for (size_t p = 0; *out_done && p < group->port_count; p++)
    firing->ports[p].moved += group->varies && p >= group->input_count ? (size_t)report[CAL_REPORT_PORTS + p]
                                                                       : iterations * group->ports[p].tokens;
  return LEVADA_OK;
}

static levada_status run_firings(cal_runner *self, levada_firing *firing, bool *out_more) {
  const cal_group *group = self->node->group;
  long long report[CAL_REPORT_CELLS] = {0};
  for (size_t p = 0; p < group->port_count; p++) report[CAL_REPORT_PORTS + p] = (long long)left_in(&firing->ports[p]);
  TRY(self->resume(self, firing, report));
  TRY(check_report(self, report, firing->error));
  for (size_t p = 0; p < group->port_count; p++) firing->ports[p].moved += (size_t)report[CAL_REPORT_PORTS + p];
  self->whole = report[CAL_REPORT_WHOLE];
  self->node->lacks = (uint64_t)report[CAL_REPORT_LACKS];
  self->node->stuck_member = (size_t)report[CAL_REPORT_STUCK];
  *out_more = self->whole && report[CAL_REPORT_FIRED];
  if (*out_more) self->limit = size_max(self->limit, 1);
  return LEVADA_OK;
}

levada_outcome cal_runner_fire(levada_firing *firing) {
  cal_runner *self = firing->state;
  cal_node *node = self->node;
  if (atomic_load_explicit(&node->program->over, memory_order_relaxed)) return LEVADA_FINISHED;
  for (bool more = true, done = false; more;) {
    size_t iterations = iterations_ready(self, firing);
    if ((iterations ? run_batch(self, firing, iterations, &done) : run_firings(self, firing, &more)) != LEVADA_OK)
      return LEVADA_ERROR;
    if (done) return cal_node_note(node, firing, LEVADA_FIRED);
  }
  for (size_t p = node->input_count; p < node->port_count; p++)
    if (node->lacks >> p & 1) {
      node->full_port = node->sockets[p].end.port;
      return cal_node_note(node, firing, LEVADA_BLOCKED);
    }
  return cal_node_note(node, firing, LEVADA_STARVED);
}

levada_status cal_runner_flush(void *runner, levada_error *error) {
  return cal_node_flush(((cal_runner *)runner)->node, error);
}

levada_status cal_runner_commit(void *runner, levada_error *error) {
  return cal_world_commit(((cal_runner *)runner)->node->program->world, error);
}

levada_status cal_runner_save(const cal_runner *self, levada_tensors *tensors, void **out_data, levada_error *error) {
  return levada_tensors_add(tensors, "state", &(levada_shape){LEVADA_U8, 1, {self->node->entry->state_bytes}}, out_data,
                            error);
}

levada_status cal_runner_load(cal_runner *self, const levada_tensors *tensors, const void **out_data,
                              levada_error *error) {
  self->whole = false;
  return levada_tensors_get(tensors, "state", &(levada_shape){LEVADA_U8, 1, {self->node->entry->state_bytes}}, out_data,
                            error);
}
