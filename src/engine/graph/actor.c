// An actor as it joins a graph: its type is checked, and its ports get their shapes and rates.
#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "engine/base/sizes.h"
#include "engine/base/tensors.h"
#include "engine/base/text.h"
#include "engine/graph/graph.h"

#include <stdlib.h>
#include <string.h>

const levada_settings *levada_actor_settings(const levada_actor *actor) { return actor->settings; }
void *levada_actor_context(const levada_actor *actor) { return actor->context; }

static bool may_describe(levada_actor *actor, size_t port, size_t mode) {
  if (!actor->misuse || actor->misuse->status != LEVADA_OK) return false;
  if (port >= actor->port_count)
    levada_fail(actor->misuse, LEVADA_INVALID, "actor '%s' describes port %zu: expected a port below %zu", actor->name,
                port, actor->port_count);
  else if (mode >= actor->modes)
    levada_fail(actor->misuse, LEVADA_INVALID, "actor '%s' sets a rate for mode %zu: expected a mode below %zu",
                actor->name, mode, actor->modes);
  return actor->misuse->status == LEVADA_OK;
}

void levada_actor_set_shape(levada_actor *actor, size_t port, const levada_shape *shape) {
  if (may_describe(actor, port, 0)) actor->ports[port].shape = *shape;
}

void levada_actor_set_rate(levada_actor *actor, size_t port, size_t mode, levada_rate rate) {
  if (may_describe(actor, port, mode)) actor->ports[port].rates[mode] = rate;
}

bool actor_fires_in(const levada_actor *actor, size_t mode) {
  for (size_t p = 0; p < actor->port_count; p++)
    if (actor->ports[p].rates[mode].tokens) return true;
  return actor->port_count == 0;
}

static levada_status check_type(const char *name, const levada_actor_type *type, levada_error *error) {
  if (!type || !type->name) return levada_fail(error, LEVADA_INVALID, "actor '%s' needs a type that has a name", name);
  if (type->size != sizeof *type)
    return levada_fail(error, LEVADA_INVALID, "actor type '%s' has size %zu: expected sizeof(levada_actor_type), %zu",
                       type->name, type->size, sizeof *type);
  if (!type->cpu && !type->cuda && !type->opencl)
    return levada_fail(error, LEVADA_INVALID, "actor type '%s' has no variant: expected cpu, cuda or opencl",
                       type->name);
  const levada_variant *variants[] = {type->cpu, type->cuda, type->opencl};
  for (size_t i = 0; i < COUNT_OF(variants); i++) {
    if (!variants[i]) continue;
    if (variants[i]->size != sizeof(levada_variant))
      return levada_fail(error, LEVADA_INVALID,
                         "a variant of actor type '%s' has size %zu: expected sizeof(levada_variant), %zu", type->name,
                         variants[i]->size, sizeof(levada_variant));
    if (!variants[i]->fire)
      return levada_fail(error, LEVADA_INVALID, "a variant of actor type '%s' has no fire function", type->name);
  }
  if (type->slice_region && (type->traits & LEVADA_DYNAMIC))
    return levada_fail(error, LEVADA_INVALID, "actor type '%s' is dynamic, so it cannot offer slices", type->name);
  return LEVADA_OK;
}

static levada_status declare_ports(levada_actor *actor, levada_error *error) {
  const levada_port *rows = actor->type->ports;
  size_t count = 0;
  while (rows && count <= LEVADA_MAX_PORTS && rows[count].name) count++;
  if (count > LEVADA_MAX_PORTS)
    return levada_fail(error, LEVADA_INVALID, "actor type '%s' has over %d ports: end its table with a null name",
                       actor->type->name, LEVADA_MAX_PORTS);
  actor->ports = calloc(count + 1, sizeof *actor->ports);
  if (!actor->ports) return fail_memory(error, "an actor's ports");
  actor->port_count = count;
  for (size_t p = 0; p < count; p++) {
    text name = {0};
    text_append(&name, "%s.%s", actor->name, rows[p].name);
    graph_port *port = &actor->ports[p];
    *port = (graph_port){.actor = actor,
                         .name = name.data,
                         .input = rows[p].direction == LEVADA_INPUT,
                         .kind = rows[p].kind,
                         .shape = rows[p].shape};
    if (name.failed) return fail_memory(error, "a port's name");
    for (size_t mode = 0; mode < actor->modes; mode++) port->rates[mode] = rows[p].rate;
    for (size_t other = 0; other < p; other++)
      if (strcmp(rows[other].name, rows[p].name) == 0)
        return levada_fail(error, LEVADA_INVALID, "two ports are named '%s'", port->name);
  }
  return LEVADA_OK;
}

static levada_status settle_rate(graph_port *port, size_t mode, levada_error *error) {
  levada_rate *rate = &port->rates[mode];
  rate->period = size_max(rate->period, 1);
  bool dynamic = actor_has(port->actor, LEVADA_DYNAMIC);
  const char *expected = NULL;
  if (size_max(rate->tokens, size_max(rate->period, rate->peek)) > GRAPH_MAX_RATE)
    expected = "each to be at most 2^31";
  else if (!port->input && rate->peek)
    expected = "no peek on an output";
  else if (dynamic && rate->period > 1)
    expected = "no period on a dynamic actor";
  else if (port->kind == LEVADA_VIEW && rate->tokens > 1)
    expected = "a view to move one token at a time";
  if (!expected) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "port '%s' has tokens %zu, period %zu and peek %zu in mode %zu: expected %s", port->name,
                     rate->tokens, rate->period, rate->peek, mode, expected);
}

static levada_status settle_port(graph_port *port, levada_error *error) {
  if ((unsigned)port->kind > LEVADA_VIEW || (port->input && port->kind == LEVADA_VIEW))
    return levada_fail(error, LEVADA_INVALID,
                       "port '%s' has kind %d: expected a tensor, a chunk, or a view on an output", port->name,
                       (int)port->kind);
  if (!shape_bytes(&port->shape, &port->token_bytes) || !port->token_bytes || port->token_bytes > GRAPH_MAX_BYTES)
    return levada_fail(error, LEVADA_INVALID, "port '%s' has shape %s: expected a token of 1 to 2^40 bytes", port->name,
                       shape_describe(&port->shape).text);
  if (port->kind == LEVADA_CHUNK) port->token_bytes = sizeof(levada_chunk) + round_up(port->token_bytes, 8);
  for (size_t mode = 0; mode < port->actor->modes; mode++) TRY(settle_rate(port, mode, error));
  return LEVADA_OK;
}

static levada_status describe(levada_actor *actor, levada_error *error) {
  if (!actor->type->describe) return LEVADA_OK;
  levada_error misuse = {0}, failure = {0};
  actor->misuse = &misuse;
  levada_status status = actor->type->describe(actor, &failure);
  actor->misuse = NULL;
  if (status != LEVADA_OK) return levada_fail(error, status, "actor '%s': %s", actor->name, failure.message);
  return misuse.status == LEVADA_OK ? LEVADA_OK : levada_fail(error, misuse.status, "%s", misuse.message);
}

static levada_status fill(levada_actor *actor, const levada_settings *settings, levada_error *error) {
  if (!actor->name) return fail_memory(error, "an actor's name");
  TRY(settings_resolve(actor->type->settings, settings, actor->name, &actor->settings, error));
  TRY(declare_ports(actor, error));
  TRY(describe(actor, error));
  for (size_t p = 0; p < actor->port_count; p++) TRY(settle_port(&actor->ports[p], error));
  for (size_t mode = 0; mode < actor->modes; mode++)
    if (actor_fires_in(actor, mode)) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID, "actor '%s' would never fire: expected a port with a rate above 0",
                     actor->name);
}

levada_status actor_create(const char *name, const levada_actor_type *type, const levada_settings *settings,
                           void *context, size_t modes, levada_actor **out_actor, levada_error *error) {
  *out_actor = NULL;
  TRY(check_type(name, type, error));
  levada_actor *actor = calloc(1, sizeof *actor);
  if (!actor) return fail_memory(error, "an actor");
  *actor = (levada_actor){.name = strdup(name), .type = type, .context = context, .modes = modes};
  levada_status status = fill(actor, settings, error);
  if (status == LEVADA_OK)
    *out_actor = actor;
  else
    actor_destroy(actor);
  return status;
}

void actor_destroy(levada_actor *actor) {
  if (!actor) return;
  for (size_t p = 0; p < actor->port_count; p++) {
    graph_port *port = &actor->ports[p];
    if (!port->input && port->channel) {
      free(port->channel->readers);
      free(port->channel->values);
      free(port->channel);
    }
    free(port->name);
  }
  levada_settings_destroy(actor->settings);
  free(actor->ports);
  free(actor->name);
  free(actor);
}
