// Joins ports whose tokens differ in size or kind.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/base/tensors.h"
#include "engine/graph/graph.h"
#include "workloads/graphs/items.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct stream {
  size_t room;        // The bytes of a full output token.
  size_t taken_bytes; // Of the first input token.
  size_t held_bytes;  // Of the next output token.
  uint64_t total_bytes;
  uint8_t *held;
} stream;

typedef struct streams {
  stream each[ITEM_MOST_PORTS];
} streams;

static void destroy(void *state) {
  streams *all = state;
  for (size_t s = 0; all && s < ITEM_MOST_PORTS; s++) free(all->each[s].held);
  free(all);
}

static levada_status create(levada_actor *actor, void **out_state, levada_error *error) {
  streams *all = *out_state = calloc(1, sizeof *all);
  if (!all) return fail_memory(error, actor->name);
  for (size_t s = 0; s < actor->port_count / 2; s++) {
    shape_bytes(&actor->ports[2 * s + 1].shape, &all->each[s].room);
    all->each[s].held = malloc(all->each[s].room);
    if (!all->each[s].held) return fail_memory(error, actor->name);
  }
  return LEVADA_OK;
}

// The bytes that can be read in one piece: the rest of a chunk, or all the tensors.
static size_t show(const stream *self, const graph_port *port, const levada_span *in, const uint8_t **out_data) {
  const uint8_t *token = (const uint8_t *)in->data + in->moved * port->token_bytes;
  bool chunk = port->kind == LEVADA_CHUNK;
  *out_data = token + (chunk ? sizeof(levada_chunk) : 0) + self->taken_bytes;
  size_t size_bytes =
      chunk ? size_min(((const levada_chunk *)token)->size_bytes, port->token_bytes - sizeof(levada_chunk))
            : (in->count - in->moved) * port->token_bytes;
  return size_bytes - self->taken_bytes;
}

static void take(stream *self, const graph_port *port, levada_span *in, size_t size_bytes, size_t shown_bytes) {
  self->total_bytes += size_bytes;
  self->taken_bytes += size_bytes;
  if (port->kind != LEVADA_CHUNK) {
    in->moved += self->taken_bytes / port->token_bytes;
    self->taken_bytes %= port->token_bytes;
  } else if (size_bytes == shown_bytes) {
    in->moved++;
    self->taken_bytes = 0;
  }
}

// Gives one chunk, or any number of tensors.
static void give(const graph_port *port, levada_span *out, const uint8_t *data, size_t size_bytes) {
  uint8_t *token = (uint8_t *)out->data + out->moved * port->token_bytes;
  bool chunk = port->kind == LEVADA_CHUNK;
  if (chunk) ((levada_chunk *)token)->size_bytes = size_bytes;
  memcpy(token + (chunk ? sizeof(levada_chunk) : 0), data, size_bytes);
  out->moved += chunk ? 1 : size_bytes / port->token_bytes;
}

// `ports` and `spans` are the stream's two. Stops when the input is used up or the output is full.
static void pass(stream *self, const graph_port *ports, levada_span *spans) {
  levada_span *in = &spans[0], *out = &spans[1];
  while (in->moved < in->count && out->moved < out->count) {
    const uint8_t *data = NULL;
    size_t shown_bytes = show(self, &ports[0], in, &data), size_bytes = 0;
    if (self->held_bytes == 0 && shown_bytes >= self->room) {
      size_t tokens = ports[1].kind == LEVADA_CHUNK ? 1 : size_min(shown_bytes / self->room, out->count - out->moved);
      size_bytes = tokens * self->room;
      give(&ports[1], out, data, size_bytes);
    } else {
      size_bytes = size_min(shown_bytes, self->room - self->held_bytes);
      memcpy(self->held + self->held_bytes, data, size_bytes);
      self->held_bytes += size_bytes;
      if (self->held_bytes == self->room) give(&ports[1], out, self->held, self->room);
      self->held_bytes %= self->room;
    }
    take(self, &ports[0], in, size_bytes, shown_bytes);
  }
}

static bool has_ended(const levada_span *in) { return in->ended && in->moved == in->count; }

// A stream that has ended must hold whole items, and no other may hold more.
static levada_status check_ends(const adapter *self, const streams *all, const levada_span *spans,
                                levada_error *error) {
  for (size_t s = 0; s < self->stream_count; s++) {
    const item *kind = &self->items[s];
    uint64_t total_bytes = all->each[s].total_bytes;
    if (!has_ended(&spans[2 * s])) continue;
    if (total_bytes && total_bytes < self->least_bytes + (self->least_bytes ? kind->size_bytes : 0))
      return levada_fail(error, LEVADA_INVALID, "the data from %s is too short for one firing, which needs %zu bytes",
                         kind->origin, self->least_bytes + kind->size_bytes);
    if (total_bytes && (total_bytes - self->least_bytes) % kind->size_bytes) return item_refuse_cut(kind, error);
    for (size_t other = 0; other < self->stream_count; other++)
      if (all->each[other].total_bytes / self->items[other].size_bytes > total_bytes / kind->size_bytes)
        return item_refuse_uneven(&self->items[size_min(s, other)], &self->items[size_max(s, other)], error);
  }
  return LEVADA_OK;
}

static levada_outcome fire(levada_firing *firing) {
  const adapter *self = (const adapter *)firing->actor->type;
  streams *all = firing->state;
  for (size_t s = 0; s < self->stream_count; s++)
    pass(&all->each[s], &firing->actor->ports[2 * s], &firing->ports[2 * s]);
  if (check_ends(self, all, firing->ports, firing->error) != LEVADA_OK) return LEVADA_ERROR;
  bool ended = true, blocked = false;
  for (size_t s = 0; s < self->stream_count; s++) {
    stream *rest = &all->each[s];
    levada_span *in = &firing->ports[2 * s], *out = in + 1;
    if (has_ended(in) && rest->held_bytes && out->moved < out->count) {
      give(&firing->actor->ports[2 * s + 1], out, rest->held, rest->held_bytes);
      rest->held_bytes = 0;
    }
    ended &= has_ended(in);
    blocked |= has_ended(in) ? rest->held_bytes > 0 : in->moved < in->count;
  }
  return blocked ? LEVADA_BLOCKED : ended ? LEVADA_FINISHED : LEVADA_STARVED;
}

static const levada_variant on_cpu = {sizeof on_cpu, fire, create, destroy};

void adapter_init(adapter *self) {
  *self = (adapter){
      {sizeof self->type, "adapter", .ports = self->ports, .traits = LEVADA_DYNAMIC | LEVADA_STATEFUL, &on_cpu}};
}

void adapter_add_stream(adapter *self, levada_port from, levada_port to, item kind) {
  size_t s = self->stream_count++;
  self->items[s] = kind;
  snprintf(self->names[2 * s], sizeof *self->names, "in%u", (unsigned char)s);
  snprintf(self->names[2 * s + 1], sizeof *self->names, "out%u", (unsigned char)s);
  levada_token_kind taken = from.kind == LEVADA_CHUNK ? LEVADA_CHUNK : LEVADA_TENSOR;
  self->ports[2 * s] = (levada_port){self->names[2 * s], LEVADA_INPUT, from.shape, {1}, taken};
  self->ports[2 * s + 1] = (levada_port){self->names[2 * s + 1], LEVADA_OUTPUT, to.shape, {1}, to.kind};
}
