// What a group does on any device: whole iterations in batches, and the rest one firing at a time.
#ifndef LEVADA_CAL_GROUP_H
#define LEVADA_CAL_GROUP_H

#include "workloads/cal/generate/cal_group.cl"
#include "workloads/cal/run/node.h"

enum { CAL_MOST_GROUP_PORTS = 48, CAL_REPORT_CELLS = CAL_REPORT_PORTS + CAL_MOST_GROUP_PORTS };

// The start of a variant's state. Both calls work on what follows each span's `moved`, and fill in a report.
typedef struct cal_runner {
  cal_node *node;
  levada_status (*resume)(struct cal_runner *self, const levada_firing *firing, long long *report);
  // It may make `*iterations` smaller. The report has only a site, and the outputs' tokens if they vary.
  levada_status (*batch)(struct cal_runner *self, const levada_firing *firing, size_t *iterations, long long *report);
  size_t limit; // On a batch.
  bool whole;   // It is known that no iteration is under way.
} cal_runner;

// Starts a runner, and gives its first state, which the caller frees, also after a failure.
levada_status cal_runner_open(cal_runner *self, const levada_actor *actor, void **out_state, levada_error *error);

levada_outcome cal_runner_fire(levada_firing *firing);
levada_status cal_runner_flush(void *runner, levada_error *error);
levada_status cal_runner_commit(void *runner, levada_error *error);

// The state's bytes, which are the same on every device.
levada_status cal_runner_save(const cal_runner *self, levada_tensors *tensors, void **out_data, levada_error *error);
levada_status cal_runner_load(cal_runner *self, const levada_tensors *tensors, const void **out_data,
                              levada_error *error);

static inline const volatile char *cal_runner_stop(const cal_runner *self) {
  return (const volatile char *)&self->node->program->flow->stop;
}

#endif
