// Gives a model's batches as chunks, without their padding.
#include "workloads/flow/ports.h"
#include "workloads/infer/sink.h"

#include <string.h>

static levada_status describe(levada_actor *actor, levada_error *error) {
  const tensor_stream *stream = &((const writer_task *)actor->context)->stream;
  port_set_room(actor, 1, shape_elements(&stream->token, 0) * dtype_bytes(stream->token.dtype));
  return sink_describe(actor, error);
}

static levada_outcome fire(levada_firing *firing) {
  for (size_t i = 0; i < firing->count; i++) {
    const uint8_t *data = NULL;
    levada_chunk *chunk = port_chunk(firing, 1, i);
    chunk->size_bytes = sink_take(firing->state, firing, i, &data);
    memcpy(chunk_bytes(chunk), data, chunk->size_bytes);
  }
  return LEVADA_FIRED;
}

static const levada_port ports[] = {
    {"in", LEVADA_INPUT, {LEVADA_U8}, {1}}, {"out", LEVADA_OUTPUT, {LEVADA_U8}, {1}, LEVADA_CHUNK}, {0}};
static const levada_variant on_cpu = {sizeof on_cpu, fire, sink_create, sink_destroy};

const levada_actor_type infer_unbatch = {sizeof infer_unbatch,      "unbatch", .ports = ports,
                                         .traits = LEVADA_STATEFUL, &on_cpu,   .describe = describe};
