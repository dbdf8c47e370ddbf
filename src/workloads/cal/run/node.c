// What lone actors and groups do alike.
#include "workloads/cal/run/node.h"

#include "engine/base/error.h"
#include "engine/run/job.h"

levada_status cal_node_open(const levada_actor *actor, levada_error *error) {
  cal_program *program = cal_node_of(actor)->program;
  if (atomic_fetch_add(&program->created, 1)) return LEVADA_OK;
  if (program->options.only_checks) return levada_fail(error, LEVADA_INVALID, "the network was only checked");
  atomic_store(&program->over, false);
  program->quit = program->closed = false;
  program->moved = UINT64_MAX;
  TRY(cal_world_begin(program->world, job_actor_rehearsed(actor), error));
  return cal_code_load(program, error);
}

void cal_node_close(cal_node *node) { atomic_fetch_sub(&node->program->created, 1); }

levada_outcome cal_node_note(cal_node *node, const levada_firing *firing, levada_outcome outcome) {
  for (size_t p = 0; p < node->port_count; p++) {
    const levada_span *span = &firing->ports[p];
    node->sockets[p].left = span->count - span->moved;
    node->sockets[p].ended = span->ended;
    node->moved += span->moved;
  }
  return node->outcome = outcome;
}

levada_status cal_node_flush(cal_node *node, levada_error *error) {
  if (node != node->program->nodes) return LEVADA_OK;
  cal_warn_of_leftovers(node->program);
  return cal_world_flush(node->program->world, error);
}

levada_status cal_node_fault(const cal_node *node, int site, long long value, long long length, levada_error *error) {
  if (site == CAL_STOPPED || atomic_load(&node->program->flow->stop))
    return levada_fail(error, LEVADA_INTERRUPTED, "the run was interrupted");
  const cal_site *at = &node->code->sites[site - 1];
  char what[300];
  if (at->fault == CAL_BAD_INDEX)
    snprintf(what, sizeof what, "index %lld is out of range: '%.200s' has %lld elements", value, at->name, length);
  else if (at->fault == CAL_TOO_DEEP)
    snprintf(what, sizeof what, "'%.200s' calls itself too deeply", at->name);
  else
    snprintf(what, sizeof what, "%s", at->fault == CAL_ZERO_DIVISOR ? "division by zero" : "an exponent is negative");
  size_t instance = node->group ? node->group->members[at->member].instance : node->instance;
  return levada_fail(error, LEVADA_FAILED, "%s:%zu: actor '%s': %s", at->place.file->path, cal_line(at->place),
                     node->program->names[instance], what);
}
