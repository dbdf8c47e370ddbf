// What the writers share: their port, their file, and the items that are not padding.
#ifndef LEVADA_INFER_SINK_H
#define LEVADA_INFER_SINK_H

#include "workloads/infer/actors.h"

typedef struct sink {
  const writer_task *task;
  output *file;            // Null if the actor has no path.
  size_t item_bytes, room; // `room` is 0 unless the tokens are chunks.
  uint64_t taken_bytes;
  bool made_folder;
} sink;

extern const levada_port sink_ports[];
levada_status sink_describe(levada_actor *actor, levada_error *error);

// Call sink_deinit also after a failure.
levada_status sink_init(sink *self, levada_actor *actor, levada_error *error);
void sink_deinit(sink *self);

// For a variant whose state is a sink.
levada_status sink_create(levada_actor *actor, void **out_state, levada_error *error);
void sink_destroy(void *state);

// The bytes of token `index` of a call, less any padding. Tokens must be taken in order.
size_t sink_take(sink *self, const levada_firing *firing, size_t index, const uint8_t **out_data);

// Refuses data that ended within an item, or before the stream's known end.
levada_status sink_count(const sink *self, uint64_t *out_items, levada_error *error);

// For a variant whose state starts with a sink.
levada_status sink_commit(void *state, levada_error *error);

#endif
