// CAL actors and networks in a graph file. Their tokens are scalars, so most sources reach them through an adapter.
#include "engine/base/error.h"
#include "engine/base/tensors.h"
#include "workloads/cal/load.h"
#include "workloads/graphs/builder.h"

#include <stdio.h>
#include <string.h>

static const levada_dtype dtypes[] = {
    [CAL_I8] = LEVADA_I8,   [CAL_U8] = LEVADA_U8,   [CAL_I16] = LEVADA_I16, [CAL_U16] = LEVADA_U16,
    [CAL_I32] = LEVADA_I32, [CAL_U32] = LEVADA_U32, [CAL_I64] = LEVADA_I64, [CAL_U64] = LEVADA_U64,
    [CAL_F32] = LEVADA_F32, [CAL_F64] = LEVADA_F64};

static levada_status check_source(const builder *in, const outline_actor *actor, size_t port, levada_dtype takes) {
  const outline_source *source = &actor->sources[port];
  levada_dtype gives = facts_at(in, source)->dtype;
  const char *given = flow_content_of(port_at(in, source));
  bool bytes = strcmp(given, FLOW_BYTES) == 0;
  // The u8 of a CAL actor are numbers, and would be misread as parts of wider ones.
  if (bytes && (gives == takes || (!source->actor->cal && (gives == LEVADA_U8 || takes == LEVADA_U8))))
    return LEVADA_OK;
  return outline_refuse(in->file, source->at, in->error, "'%s.%.80s' gives %s, but '%s.%.80s' takes %s",
                        source->actor->name, source->actor->type->ports[source->port].name,
                        bytes ? dtype_name(gives) : given, actor->name, actor->type->ports[port].name,
                        dtype_name(takes));
}

// Leaves in the input's outlet the port that gives its scalars.
static levada_status adapt(const builder *in, outline_actor *actor, size_t port) {
  const graph_port *from = port_at(in, &actor->sources[port]);
  levada_shape scalar = {dtypes[actor->cal->network->ports[port].type->container]};
  item kind = {scalar.dtype, dtype_bytes(scalar.dtype), facts_at(in, &actor->sources[port])->origin};
  TRY(check_source(in, actor, port, scalar.dtype));
  outlet *own = &node_of(in, actor)->outlets[port];
  own->port = from;
  if (from->kind != LEVADA_CHUNK && shape_equal(&from->shape, &scalar)) return LEVADA_OK;
  TRY(builder_new_adapter(in, &actor->adapters[port]));
  adapter_add_stream(actor->adapters[port], port_like(from), (levada_port){.shape = scalar}, kind);
  char name[GRAPH_MAX_NAME + 1];
  snprintf(name, sizeof name, "%s/input:%zu", actor->name, port);
  TRY(levada_graph_add(in->flow->graph, name, &actor->adapters[port]->type, NULL, NULL, in->error));
  own->port = &newest(in)->ports[1];
  return levada_graph_connect(in->flow->graph, from->name, newest(in)->ports[0].name, in->error);
}

static const graph_port *find_output(const levada_graph *graph, const char *name) {
  for (size_t c = 0; name && c < graph->channel_count; c++)
    if (strcmp(graph->channels[c]->writer->name, name) == 0) return graph->channels[c]->writer;
  return NULL;
}

static levada_status open_outlet(const builder *in, const outline_actor *actor, const cal_program *program,
                                 size_t port) {
  const cal_network *flat = actor->cal->network;
  node *own = node_of(in, actor);
  const graph_port *from = find_output(in->flow->graph, cal_program_port(program, port, 0));
  for (const cal_connection *wire = flat->connections; wire < flat->connections + flat->connection_count; wire++)
    if (wire->to.instance == CAL_OUTSIDE && wire->to.port == port && wire->from.instance == CAL_OUTSIDE)
      from = own->outlets[wire->from.port].port;
  own->outlets[port].port = from;
  if (from) own->facts[port] = stream_facts_of(from, NULL);
  for (const outline_actor *other = in->file->actors; !from && other < in->file->actors + in->file->count; other++)
    for (const outline_source *source = other->sources; source < other->sources + LEVADA_MAX_PORTS; source++)
      if (source->actor == actor && source->port == port)
        return outline_refuse(in->file, source->at, in->error, "nothing in the network writes to '%s.%.80s'",
                              actor->name, actor->type->ports[port].name);
  return LEVADA_OK;
}

// Only the first line of each, which has its place.
static void pass_warnings(const builder *in, const cal_compiler *c) {
  static const char mark[] = "warning: ";
  for (const char *line = c->messages.data, *end = NULL; line && (end = strchr(line, '\n')); line = end + 1) {
    const char *found = *line == ' ' ? NULL : memmem(line, (size_t)(end - line), mark, strlen(mark));
    if (!found) continue;
    const char *words = found + strlen(mark);
    flow_add_warning(in->flow, "%.*s%.*s", (int)(found - line), line, (int)(end - words), words);
  }
}

// Standard output may be the graph's, so prints go there only if the file says so.
static levada_status add_program(const builder *in, outline_actor *actor, cal_program **out_program) {
  cal_actor *self = actor->cal;
  const char *prints = levada_settings_get(actor->settings, "prints");
  if (prints && strcmp(prints, "stdout") == 0) TRY(flow_note_file(in->flow, actor->name, "-", false, in->error));
  if (!prints) TRY(levada_settings_set(actor->settings, "prints", "stderr", in->error));
  cal_world *world = NULL;
  TRY(cal_world_create(in->flow, actor->settings, (const char *const *)self->natives.paths, self->natives.count, &world,
                       in->error));
  snprintf(self->prefix, sizeof self->prefix, "%s/", actor->name);
  cal_options options = {self->prefix, .open = true, .only_checks = in->file->dry};
  TRY(cal_read_options(actor->settings, &options, in->error));
  TRY(cal_program_add(in->flow, self->compiler, self->network, world, options, out_program, in->error));
  pass_warnings(in, self->compiler);
  return LEVADA_OK;
}

levada_status cal_actors_add(const builder *in, outline_actor *actor) {
  const cal_network *flat = actor->cal->network;
  for (size_t p = 0; p < flat->port_count; p++)
    if (flat->ports[p].input) TRY(adapt(in, actor, p));
  cal_program *program = NULL;
  TRY(builder_blame(in, actor, add_program(in, actor, &program)));
  for (size_t p = 0; p < flat->port_count; p++) {
    const char *reader = NULL;
    for (size_t r = 0; flat->ports[p].input && (reader = cal_program_port(program, p, r)); r++)
      TRY(levada_graph_connect(in->flow->graph, node_of(in, actor)->outlets[p].port->name, reader, in->error));
    if (!flat->ports[p].input) TRY(open_outlet(in, actor, program, p));
  }
  return LEVADA_OK;
}
