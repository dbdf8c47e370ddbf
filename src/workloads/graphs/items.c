#include "workloads/graphs/items.h"

#include "engine/graph/graph.h"

void item_actor_add_port(item_actor *self, const char *name, levada_direction direction, item kind) {
  self->type.ports = self->ports;
  self->items[self->port_count] = kind;
  self->ports[self->port_count++] = (levada_port){name, direction, .rate = {1}, LEVADA_CHUNK};
}

levada_status item_refuse_cut(const item *kind, levada_error *error) {
  return levada_fail(error, LEVADA_INVALID,
                     "the data from %s ends within an item of %zu bytes: it is cut off, or of another type",
                     kind->origin, kind->size_bytes);
}

levada_status item_refuse_uneven(const item *a, const item *b, levada_error *error) {
  return levada_fail(error, LEVADA_INVALID, "%s and %s differ in length: expected as many items from each", a->origin,
                     b->origin);
}

levada_status item_actor_open(const levada_firing *firing, size_t index, void **out_items, size_t *out_count,
                              levada_error *error) {
  const item_actor *self = (const item_actor *)firing->actor->type;
  const item *first = NULL;
  for (size_t p = 0; p < self->port_count; p++) {
    size_t token_bytes = firing->actor->ports[p].token_bytes;
    levada_chunk *chunk = (levada_chunk *)((char *)firing->ports[p].data + index * token_bytes);
    out_items[p] = chunk + 1;
    if (self->ports[p].direction != LEVADA_INPUT) continue;
    const item *kind = &self->items[p];
    if (chunk->size_bytes % kind->size_bytes || chunk->size_bytes > token_bytes - sizeof *chunk)
      return item_refuse_cut(kind, error);
    if (first && chunk->size_bytes / kind->size_bytes != *out_count) return item_refuse_uneven(first, kind, error);
    *out_count = chunk->size_bytes / kind->size_bytes;
    if (!first) first = kind;
  }
  for (size_t p = 0; p < self->port_count; p++)
    if (self->ports[p].direction == LEVADA_OUTPUT)
      ((levada_chunk *)out_items[p])[-1].size_bytes = *out_count * self->items[p].size_bytes;
  return LEVADA_OK;
}
