// Between files, an actor with tensor ports fires in place on the bytes of chunks. Its graph stays static, and so can
// be planned.
#include "engine/base/error.h"
#include "engine/graph/graph.h"
#include "workloads/graphs/items.h"

#include <stdlib.h>

typedef struct lifted {
  item_actor base;
  levada_variant variant;
  const levada_variant *inner;
  size_t tokens[ITEM_MOST_PORTS]; // Of a firing.
} lifted;

static levada_outcome fire(levada_firing *firing) {
  const lifted *self = (const lifted *)firing->actor->type;
  const item_actor *base = &self->base;
  for (size_t index = 0; index < firing->count; index++) {
    void *items[ITEM_MOST_PORTS];
    levada_span spans[ITEM_MOST_PORTS];
    levada_firing inner = {firing->actor, firing->state, spans, .slices = 1, .error = firing->error};
    if (item_actor_open(firing, index, items, &inner.count, firing->error) != LEVADA_OK) return LEVADA_ERROR;
    for (size_t p = 0; p < base->port_count; p++)
      spans[p] = (levada_span){items[p], .count = inner.count * self->tokens[p]};
    levada_outcome outcome = inner.count ? self->inner->fire(&inner) : LEVADA_FIRED;
    if (outcome == LEVADA_FIRED) continue;
    for (size_t p = 0; inner.fired < inner.count && p < base->port_count; p++)
      if (base->ports[p].direction == LEVADA_OUTPUT)
        ((levada_chunk *)items[p])[-1].size_bytes = inner.fired * base->items[p].size_bytes;
    firing->fired = index + 1;
    return outcome;
  }
  return LEVADA_FIRED;
}

static bool can_lift(const levada_actor *actor) {
  const levada_actor_type *type = actor->type;
  if (type->cuda || type->opencl || type->slice_region || actor->port_count > ITEM_MOST_PORTS) return false;
  for (const graph_port *port = actor->ports; port < actor->ports + actor->port_count; port++) {
    levada_rate rate = port->rates[0];
    if (port->kind != LEVADA_TENSOR || rate.period > 1 || rate.peek || !rate.tokens ||
        rate.tokens > ITEM_MOST_BYTES / port->token_bytes)
      return false;
  }
  return !actor_has(actor, LEVADA_DYNAMIC);
}

static void lift(const levada_actor *actor, lifted *self) {
  *self = (lifted){{*actor->type}, *actor->type->cpu, actor->type->cpu};
  self->variant.fire = fire;
  self->base.type.cpu = &self->variant;
  self->base.type.describe = item_describe;
  for (size_t p = 0; p < actor->port_count; p++) {
    const graph_port *port = &actor->ports[p];
    const levada_port *row = &actor->type->ports[p];
    self->tokens[p] = port->rates[0].tokens;
    item_actor_add_port(&self->base, row->name, row->direction,
                        (item){port->shape.dtype, self->tokens[p] * port->token_bytes});
  }
}

levada_status lifted_create(const char *name, const levada_actor_type *type, const levada_settings *settings,
                            item_actor **out_lifted, levada_error *error) {
  *out_lifted = NULL;
  levada_actor *described = NULL;
  TRY(actor_create(name, type, settings, NULL, 1, &described, error));
  bool wanted = can_lift(described);
  lifted *self = wanted ? malloc(sizeof *self) : NULL;
  if (self) {
    lift(described, self);
    *out_lifted = &self->base;
  }
  actor_destroy(described);
  return wanted && !self ? fail_memory(error, name) : LEVADA_OK;
}
