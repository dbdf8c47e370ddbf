// An envoy's ports.
#include "engine/run/cluster/home.h"

#include <stdio.h>
#include <string.h>

void envoy_init(envoy *self, const chain *whole, levada_outcome (*fire)(levada_firing *firing)) {
  *self = (envoy){{sizeof self->type, "cluster", .ports = self->ports, .traits = LEVADA_DYNAMIC, .cpu = &self->variant},
                  {sizeof self->variant, fire},
                  .whole = whole};
  for (levada_direction side = LEVADA_INPUT; side <= LEVADA_OUTPUT; side++)
    for (size_t v = 0; v < whole->value_count; v++) {
      const chain_value *value = &whole->values[v];
      if (!chain_crosses(value, side == LEVADA_INPUT ? 0 : whole->count)) continue;
      size_t p = self->port_count++;
      snprintf(self->port_names[p], sizeof self->port_names[p], "%u", (unsigned)p % LEVADA_MAX_PORTS);
      self->ports[p] =
          (levada_port){self->port_names[p], side, value->writer->shape, {value->tokens}, value->writer->kind};
      self->values[p] = v;
      self->input_count += side == LEVADA_INPUT;
      self->room_bytes += side == LEVADA_INPUT ? item_room(value->size_bytes) : 0;
    }
}

static bool has_tokens(const envoy *self, const levada_firing *firing, size_t port) {
  return firing->ports[port].count - firing->ports[port].moved >= self->ports[port].rate.tokens;
}

bool envoy_has_inputs(const envoy *self, const levada_firing *firing) {
  for (size_t p = 0; p < self->input_count; p++)
    if (!has_tokens(self, firing, p)) return false;
  return true;
}

bool envoy_has_room(const envoy *self, const levada_firing *firing) {
  for (size_t p = self->input_count; p < self->port_count; p++)
    if (!has_tokens(self, firing, p)) return false;
  return true;
}

bool envoy_has_ended(const envoy *self, const levada_firing *firing) {
  for (size_t p = 0; p < self->input_count; p++)
    if (firing->ports[p].ended && !has_tokens(self, firing, p)) return true;
  return false;
}

// Moves an item's tokens at a port, and returns where they are.
static char *move(const envoy *self, levada_firing *firing, size_t port) {
  const chain_value *value = &self->whole->values[self->values[port]];
  levada_span *span = &firing->ports[port];
  span->moved += value->tokens;
  return (char *)span->data + (span->moved - value->tokens) * value->writer->token_bytes;
}

letter *envoy_take(const envoy *self, levada_firing *firing, uint64_t topic, const item_head *head) {
  letter *mail = item_create(LETTER_ITEM, topic, head, self->room_bytes);
  for (size_t p = 0; p < self->input_count; p++)
    item_write(mail, self->values[p], self->ports[p].kind, move(self, firing, p),
               self->whole->values[self->values[p]].size_bytes);
  return mail;
}

void envoy_give(const envoy *self, levada_firing *firing, letter *results) {
  for (size_t p = self->input_count; p < self->port_count; p++) {
    size_t size_bytes = 0, room_bytes = self->whole->values[self->values[p]].size_bytes;
    const void *data = results ? item_find(results, self->values[p], &size_bytes) : NULL;
    if (data)
      memcpy(move(self, firing, p), data, size_min(size_bytes, room_bytes));
    else
      memset(move(self, firing, p), 0, self->ports[p].kind == LEVADA_CHUNK ? sizeof(levada_chunk) : room_bytes);
  }
}
