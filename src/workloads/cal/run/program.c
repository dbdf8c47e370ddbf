// Turning a flat network into actors and channels of the engine.
#include "workloads/cal/run/node.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/graph/graph.h"
#include "workloads/cal/classify/slack.h"

#include <string.h>

enum { MOST_SLACK_TOKENS = 1 << 18 };
enum { TEAM_WORK_A_TOKEN = 12 }; // Lighter groups are bound by moving tokens, which a team does no faster.
enum { MOST_ROOM = 1 << 28 };

typedef struct builder {
  cal_program *program;
  cal_draft draft;
} builder;

static const cal_entity *actor_at(const cal_program *program, size_t instance) {
  return program->network->instances[instance].actor;
}

static bool has_port(const cal_node *node, const char *name) {
  for (size_t p = 0; p < node->port_count; p++)
    if (strcmp(node->ports[p].name, name) == 0) return true;
  return false;
}

static void add_port(cal_compiler *c, cal_node *node, cal_end end, cal_container box, size_t tokens) {
  static const levada_dtype dtypes[] = {LEVADA_I8,  LEVADA_U8,  LEVADA_I16, LEVADA_U16, LEVADA_I32, LEVADA_U32,
                                        LEVADA_I64, LEVADA_U64, LEVADA_F32, LEVADA_F64, LEVADA_U64};
  const cal_entity *actor = actor_at(node->program, end.instance);
  const char *own = end.port < actor->port_count ? actor->ports[end.port].name : "none",
             *name = cal_format(c, "%.100s", own);
  for (size_t twin = 2; has_port(node, name); twin++) name = cal_format(c, "%.100s-%zu", own, twin);
  if (node->port_count == LEVADA_MAX_PORTS)
    cal_fatal(c, actor->place, "the actor has over %d ports in use", LEVADA_MAX_PORTS);
  bool reads = end.port < actor->input_count;
  node->ports[node->port_count] =
      (levada_port){name, reads ? LEVADA_INPUT : LEVADA_OUTPUT, {dtypes[box]}, {size_max(tokens, 1)}};
  node->sockets[node->port_count++] =
      (cal_socket){cal_format(c, "%s.%s", node->program->names[node->instance], name), end};
  node->input_count += reads;
}

static size_t initial_tokens(const cal_entity *actor, size_t port) {
  size_t tokens = 0;
  for (const cal_action *action = actor->actions; action < actor->actions + actor->action_count; action++)
    for (size_t i = 0; action->initialises && i < action->pattern_count; i++)
      if (action->patterns[i].port == port) tokens += action->patterns[i].rate;
  return tokens;
}

// The engine calls no actor that has no port, so such a one gets an output that stays empty.
static void add_lone_ports(cal_compiler *c, cal_node *node) {
  const cal_berth *berth = &node->program->berths[node->instance];
  const cal_entity *actor = actor_at(node->program, node->instance);
  for (size_t p = 0; p < actor->port_count; p++) {
    const cal_port *port = &actor->ports[p];
    if (!port->input || berth->sources[p])
      add_port(c, node, (cal_end){node->instance, p}, port->input ? berth->wires[p] : port->type->container,
               port->most + initial_tokens(actor, p));
  }
  if (!node->port_count) add_port(c, node, (cal_end){node->instance, actor->port_count}, CAL_U8, 1);
}

static const cal_code *lone_code(cal_compiler *c, builder *b, const cal_node *node) {
  const cal_program *program = b->program;
  cal_entity *actor = program->network->instances[node->instance].actor;
  const cal_container *wires = program->berths[node->instance].wires;
  for (const cal_node *other = program->nodes; other < node; other++)
    if (!other->group && actor_at(program, other->instance) == actor &&
        memcmp(program->berths[other->instance].wires, wires, actor->input_count * sizeof *wires) == 0)
      return other->code;
  return cal_generate_actor(c, &b->draft, actor, wires, program->options.unchecked);
}

static levada_status describe(levada_actor *actor, levada_error *error) {
  (void)error;
  cal_node_of(actor)->actor = actor;
  actor->roams = cal_node_of(actor)->group != NULL;
  return LEVADA_OK;
}

static void make_lone(cal_compiler *c, builder *b, cal_node *node) {
  const cal_program *program = b->program;
  add_lone_ports(c, node);
  node->code = lone_code(c, b, node);
  node->natives = cal_allocate(c, node->code->native_count, sizeof(cal_native *));
  for (size_t i = 0; !program->options.only_checks && i < node->code->native_count; i++)
    node->natives[i] = cal_world_bind(program->world, c, node->code->natives[i]);
  if (program->berths[node->instance].cadence->has_effects) node->type.traits |= LEVADA_SIDE_EFFECTS;
  node->type.cpu = &cal_lone_variant;
}

static void make_group(cal_compiler *c, builder *b, cal_node *node) {
  const cal_group *group = node->group;
  size_t tokens = 0;
  for (const cal_lane *lane = group->ports; lane < group->ports + group->port_count; lane++) {
    size_t instance = group->members[lane->member].instance;
    // A firing before the first cycle may need more than a cycle does.
    add_port(c, node, (cal_end){instance, lane->port}, lane->container,
             lane->tokens + actor_at(b->program, instance)->ports[lane->port].most);
    tokens += lane->tokens;
  }
  for (size_t m = 0; m < group->member_count; m++) b->program->node_of[group->members[m].instance] = node;
  node->code = cal_generate_group(c, &b->draft, group);
  if (group->work >= TEAM_WORK_A_TOKEN * (double)tokens) node->type.traits |= LEVADA_TEAM | LEVADA_DENORMALS;
  node->type.cpu = &cal_host_variant;
  node->type.cuda = node->type.opencl = &cal_device_variant;
}

static void add_node(cal_compiler *c, builder *b, size_t instance) {
  cal_program *program = b->program;
  const cal_group *group = program->berths[instance].group;
  if (group && group->members[group->member_count - 1].instance != instance) return;
  cal_node *node = program->node_of[instance] = &program->nodes[program->node_count++];
  size_t most = group ? group->port_count : actor_at(program, instance)->port_count + 1;
  *node = (cal_node){.program = program,
                     instance,
                     group,
                     .ports = cal_allocate(c, most + 1, sizeof(levada_port)),
                     cal_allocate(c, most, sizeof(cal_socket))};
  node->type = (levada_actor_type){sizeof node->type, "cal", .ports = node->ports,
                                   .traits = LEVADA_DYNAMIC | LEVADA_STATEFUL, .describe = describe};
  (group ? make_group : make_lone)(c, b, node);
}

// The node's port behind an instance's, or SIZE_MAX if that lies inside a group.
static size_t socket_of(const cal_program *program, cal_end end) {
  const cal_node *node = program->node_of[end.instance];
  for (size_t m = 0; node->group && m < node->group->member_count; m++) {
    const cal_group_member *member = &node->group->members[m];
    if (member->instance == end.instance)
      return member->joints[end.port].outer ? member->joints[end.port].index : SIZE_MAX;
  }
  size_t port = 0;
  while (node->sockets[port].end.port != end.port) port++;
  return port;
}

static bool is_first_reader(const cal_program *program, cal_end end) {
  size_t port = socket_of(program, end);
  const cal_socket *socket = port == SIZE_MAX ? NULL : &program->node_of[end.instance]->sockets[port];
  return socket && socket->end.instance == end.instance && socket->end.port == end.port;
}

static void list_outer_ports(cal_compiler *c, cal_program *program) {
  const cal_network *network = program->network;
  program->outer_ports = cal_allocate(c, network->port_count, sizeof(char **));
  for (size_t p = 0; program->options.open && p < network->port_count; p++) {
    size_t count = 0;
    for (const cal_connection *link = network->connections; link < network->connections + network->connection_count;
         link++) {
      cal_end own = network->ports[p].input ? link->from : link->to,
              other = network->ports[p].input ? link->to : link->from;
      if (own.instance == CAL_OUTSIDE && own.port == p && other.instance != CAL_OUTSIDE &&
          is_first_reader(program, other))
        CAL_PUSH(c, program->outer_ports[p], count) =
            program->node_of[other.instance]->sockets[socket_of(program, other)].name;
    }
    CAL_PUSH(c, program->outer_ports[p], count) = NULL;
  }
}

static void report_instance(cal_compiler *c, const cal_program *program, size_t instance) {
  const cal_berth *berth = &program->berths[instance];
  const char *reason = berth->obstacle ? berth->obstacle : cal_cadence_explain(c, berth->cadence);
  json_t *results = program->flow->results;
  if (!json_object_get(results, "actors")) json_object_set_new(results, "actors", json_array());
  json_array_append_new(json_object_get(results, "actors"),
                        json_pack("{s:o, s:b, s:s?, s:o, s:o, s:I, s:o}", "name",
                                  flow_json_text(program->names[instance]), "offloadable", !berth->obstacle, "pattern",
                                  berth->obstacle ? NULL : cal_cadence_name(berth->cadence), "reason",
                                  flow_json_text(reason), "file", flow_json_text(berth->place.file->path), "line",
                                  (json_int_t)cal_line(berth->place), "group",
                                  flow_json_text(program->names[program->node_of[instance]->instance])));
}

// A user's natives often end the run when the source does, and an arbiter may count on full channels to hold one of its
// clients back.
static void choose_slack(cal_compiler *c, cal_program *program) {
  if (program->options.tight || program->options.loose) return;
  const cal_action *rival = NULL;
  for (size_t i = 0; !rival && i < program->network->instance_count; i++)
    rival = cal_find_arbitration(actor_at(program, i));
  if (rival)
    cal_warn(c, rival->place,
             "this action competes with one for other inputs, so results may depend on timing; channels keep their "
             "stated sizes unless you set slack=on");
  program->options.tight = rival || cal_world_is_foreign(program->world);
  if (!program->options.tight) program->slack = cal_bound_leads(c, program->network, program->berths);
}

static void build(cal_compiler *c, void *context) {
  builder *b = context;
  cal_program *program = b->program;
  size_t count = program->network->instance_count;
  program->names = cal_allocate(c, count, sizeof(char *));
  program->nodes = cal_allocate(c, count, sizeof(cal_node));
  program->node_of = cal_allocate(c, count, sizeof(cal_node *));
  for (size_t i = 0; i < count; i++)
    program->names[i] = cal_format(c, "%s%s", program->options.prefix ? program->options.prefix : "",
                                   program->network->instances[i].name);
  program->berths = cal_fuse(c, program->network, program->options.open, !program->options.unfused);
  for (size_t i = 0; i < count; i++) add_node(c, b, i);
  for (size_t i = 0; i < count; i++) report_instance(c, program, i);
  list_outer_ports(c, program);
  choose_slack(c, program);
  cal_code_pack(c, program);
}

// A group's own buffers are small, so the room that was asked for inside it goes to its inputs.
static size_t room_for(const cal_program *program, const cal_connection *link) {
  const cal_group *group = program->berths[link->to.instance].group;
  size_t room = cal_room_of(link);
  for (size_t m = 0; group && m < group->member_count; m++) {
    const cal_group_member *member = &group->members[m];
    if (member->instance == link->to.instance)
      room += member->backlog * group->ports[member->joints[link->to.port].index].tokens;
  }
  return size_min(room, MOST_ROOM);
}

static levada_status add_channel(cal_program *program, const cal_connection *link, levada_actor *const *actors,
                                 levada_error *error) {
  size_t to = link->to.instance == CAL_OUTSIDE ? SIZE_MAX : socket_of(program, link->to);
  if (link->from.instance == CAL_OUTSIDE || to == SIZE_MAX) return LEVADA_OK;
  const cal_node *writer = program->node_of[link->from.instance];
  size_t from = socket_of(program, link->from);
  graph_channel *channel = actors[writer - program->nodes]->ports[from].channel;
  size_t slack = program->slack ? program->slack[link - program->network->connections] : 0,
         room = room_for(program, link);
  channel->least_tokens = size_max(channel->least_tokens, size_max(room, size_min(slack * room, MOST_SLACK_TOKENS)));
  channel->tight |= program->options.tight || slack;
  cal_socket *socket = &program->node_of[link->to.instance]->sockets[to];
  if (socket->writer) return LEVADA_OK;
  socket->writer = writer;
  socket->writer_port = from;
  return levada_graph_connect(program->flow->graph, writer->sockets[from].name, socket->name, error);
}

static levada_status add_to_graph(cal_program *program, levada_error *error) {
  levada_flow *flow = program->flow;
  size_t first = flow->graph->actor_count;
  for (cal_node *node = program->nodes; node < program->nodes + program->node_count; node++)
    TRY(levada_graph_add(flow->graph, program->names[node->instance], &node->type, NULL, node, error));
  for (size_t i = 0; i < program->network->connection_count; i++)
    TRY(add_channel(program, &program->network->connections[i], flow->graph->actors + first, error));
  flow->rehearsable = (flow->rehearsable || !flow->open_ended) && !cal_world_is_foreign(program->world);
  flow->open_ended = true;
  flow_watcher **last = &flow->watchers;
  while (*last) last = &(*last)->next;
  program->watcher = (flow_watcher){cal_settle, program};
  *last = &program->watcher;
  return LEVADA_OK;
}

static void make_program(cal_compiler *c, void *context) { *(cal_program **)context = CAL_NEW(c, cal_program); }

levada_status cal_program_add(levada_flow *flow, cal_compiler *c, const cal_network *network, cal_world *world,
                              cal_options options, cal_program **out_program, levada_error *error) {
  TRY(cal_attempt(c, make_program, (void *)out_program, error));
  builder b = {*out_program};
  *b.program = (cal_program){flow, network, world, options};
  TRY(flow_own(flow, b.program, cal_code_unload, error));
  levada_status status = cal_attempt(c, build, &b, error);
  cal_draft_deinit(&b.draft);
  return status == LEVADA_OK && b.program->node_count ? add_to_graph(b.program, error) : status;
}

const char *cal_program_port(const cal_program *program, size_t port, size_t index) {
  return program->outer_ports[port][index];
}
