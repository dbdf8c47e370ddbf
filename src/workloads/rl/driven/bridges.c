// Parts of the library that the Python package needs, and that no public header offers.
#include "engine/base/error.h"
#include "engine/base/tensors.h"
#include "workloads/rl/driven/driven.h"
#include "workloads/rl/export/events.h"

#include <stdlib.h>

const char *levada_driven_tensor(const levada_tensors *tensors, size_t index, levada_shape *out_shape,
                                 void **out_data) {
  const tensor *item = tensors_at(tensors, index);
  if (!item) return NULL;
  *out_shape = item->shape;
  *out_data = item->data;
  return item->name;
}

levada_status levada_driven_events_open(const char *folder, uint64_t resumed_step, levada_driven_events **out_events,
                                        levada_error *error) {
  *out_events = calloc(1, sizeof **out_events);
  if (!*out_events) return fail_memory(error, "TensorBoard's events");
  levada_status status = rl_events_open(*out_events, folder, resumed_step, error);
  if (status == LEVADA_OK) return status;
  levada_driven_events_close(*out_events);
  *out_events = NULL;
  return status;
}

void levada_driven_events_add(levada_driven_events *events, const char *tag, uint64_t step, double value) {
  rl_events_add(events, tag, step, value);
}

levada_status levada_driven_events_flush(levada_driven_events *events, levada_error *error) {
  return rl_events_flush(events, error);
}

void levada_driven_events_close(levada_driven_events *events) {
  if (events) rl_events_close(events, NULL);
  free(events);
}
