#include "workloads/cal/classify/fuse.h"

#include "engine/base/sizes.h"

// A member that remembers more takes no writers in, as a warm-up would repeat their work too.
enum { MOST_SHARED_MEMORY = 4, MOST_MEMBERS = 64, MOST_INPUTS = 24, MOST_BUFFER_BYTES = 4 << 10, MOST_CYCLES = 1024 };

typedef struct fuser {
  cal_compiler *c;
  const cal_network *network;
  cal_berth *berths;
  size_t *cycles; // Of each instance.
  bool *placed, fuses;
} fuser;

static void trace_wires(fuser *f, bool open) {
  const cal_network *network = f->network;
  for (size_t i = 0; i < network->instance_count; i++) {
    cal_entity *actor = network->instances[i].actor;
    cal_berth *berth = &f->berths[i];
    berth->sources = cal_allocate(f->c, actor->input_count, sizeof(cal_connection *));
    berth->wires = cal_allocate(f->c, actor->input_count, sizeof(cal_container));
    for (size_t p = 0; p < actor->input_count; p++) berth->wires[p] = actor->ports[p].type->container;
  }
  for (const cal_connection *link = network->connections; link < network->connections + network->connection_count;
       link++) {
    bool enters = link->from.instance == CAL_OUTSIDE, leaves = link->to.instance == CAL_OUTSIDE;
    if ((enters || leaves) && !open) continue;
    if (!enters)
      CAL_PUSH(f->c, f->berths[link->from.instance].readers, f->berths[link->from.instance].reader_count) = link;
    if (leaves) continue;
    const cal_port *ports = enters ? network->ports : network->instances[link->from.instance].actor->ports;
    f->berths[link->to.instance].sources[link->to.port] = link;
    f->berths[link->to.instance].wires[link->to.port] = ports[link->from.port].type->container;
  }
}

// The connection by which its tokens come back to it, or null. `seen` holds the last instance that reached each.
static const cal_connection *find_loop(const fuser *f, size_t start, size_t *seen, size_t *queue) {
  size_t count = 0;
  queue[count++] = start;
  for (size_t next = 0; next < count; next++) {
    const cal_berth *berth = &f->berths[queue[next]];
    for (size_t r = 0; r < berth->reader_count; r++) {
      size_t to = berth->readers[r]->to.instance;
      if (to == start) return berth->readers[r];
      if (to == CAL_OUTSIDE || seen[to] == start + 1) continue;
      seen[to] = start + 1;
      queue[count++] = to;
    }
  }
  return NULL;
}

static void judge(fuser *f, size_t index, size_t *seen, size_t *queue) {
  cal_entity *actor = f->network->instances[index].actor;
  cal_berth *berth = &f->berths[index];
  berth->cadence = cal_classify(f->c, actor);
  berth->obstacle = berth->cadence->obstacle;
  berth->place = berth->cadence->place;
  for (size_t p = 0; !berth->obstacle && p < actor->input_count; p++)
    if (!berth->sources[p]) {
      berth->obstacle = cal_format(f->c, "its input '%s' is not connected", actor->ports[p].name);
      berth->place = actor->ports[p].place;
    }
  const cal_connection *loop = berth->obstacle ? NULL : find_loop(f, index, seen, queue);
  if (!loop) return;
  berth->obstacle =
      cal_format(f->c, "it is in a feedback loop, through its input '%s', so few tokens are ready at once",
                 actor->ports[loop->to.port].name);
  berth->place = actor->ports[loop->to.port].place;
}

static size_t common_factor(size_t a, size_t b) { return b ? common_factor(b, a % b) : a; }

// The group that all its readers are in, if they can take a writer.
static cal_group *group_of_readers(const fuser *f, const cal_berth *berth) {
  cal_group *group = NULL;
  for (size_t r = 0; r < berth->reader_count; r++) {
    cal_end to = berth->readers[r]->to;
    const cal_berth *reader = to.instance == CAL_OUTSIDE ? NULL : &f->berths[to.instance];
    if (!reader || !reader->group || (group && group != reader->group)) return NULL;
    if (reader->cadence->prologue || reader->cadence->memory > MOST_SHARED_MEMORY) return NULL;
    if (!reader->cadence->tokens[to.port] || !berth->cadence->tokens[berth->readers[r]->from.port]) return NULL;
    group = reader->group;
  }
  return group;
}

static size_t tokens_at(const fuser *f, cal_end end) {
  return f->cycles[end.instance] * f->berths[end.instance].cadence->tokens[end.port];
}

// An iteration starts only once every member has ended the one before. So a writer that fires on after its last token
// must not hold up a member that could start without it.
static bool may_hold_up(const cal_berth *writer, const cal_group *group) {
  for (size_t r = 0; r < writer->reader_count; r++)
    if (writer->cadence->last_ports >> writer->readers[r]->from.port & 1) return false;
  for (size_t m = 0; m < group->member_count; m++) {
    const cal_entity *actor = group->members[m].actor;
    if (~actor->cadence->first_ports & ((1U << actor->input_count) - 1)) return true;
  }
  return false;
}

// Balances the rates, which may lengthen the group's iteration. False if they disagree, or the group grows too large.
static bool try_joining(fuser *f, size_t index, cal_group *group) {
  const cal_berth *berth = &f->berths[index];
  const cal_cadence *own = berth->cadence;
  size_t taken = tokens_at(f, berth->readers[0]->to), sent = own->tokens[berth->readers[0]->from.port];
  size_t scale = sent / common_factor(taken, sent), cycles = taken * scale / sent;
  size_t inputs = f->network->instances[index].actor->input_count, buffer_bytes = 0;
  for (size_t r = 0; r < berth->reader_count; r++)
    if (tokens_at(f, berth->readers[r]->to) * scale != cycles * own->tokens[berth->readers[r]->from.port]) return false;
  for (size_t m = 0; m <= group->member_count; m++) {
    size_t member = m < group->member_count ? group->members[m].instance : index;
    size_t times = member == index ? cycles : f->cycles[member] * scale;
    const cal_entity *actor = f->network->instances[member].actor;
    if (times > MOST_CYCLES) return false;
    for (size_t p = 0; p < actor->port_count; p++)
      if (times * actor->cadence->tokens[p] > CAL_MOST_MOVED) return false;
    for (size_t p = actor->input_count; m && p < actor->port_count; p++)
      buffer_bytes += times * f->berths[member].cadence->tokens[p] * cal_bytes(actor->ports[p].type->container);
  }
  if (buffer_bytes > MOST_BUFFER_BYTES || group->member_count == MOST_MEMBERS ||
      group->input_count + inputs - berth->reader_count > MOST_INPUTS ||
      group->private_bytes + own->private_bytes > CAL_MOST_PRIVATE_BYTES ||
      group->table_bytes + own->table_bytes > CAL_MOST_TABLE_BYTES || group->inlined + own->inlined > CAL_MOST_INLINED)
    return false;
  for (size_t m = 0; m < group->member_count; m++) f->cycles[group->members[m].instance] *= scale;
  f->cycles[index] = cycles;
  group->input_count -= berth->reader_count;
  return true;
}

// Readers are placed first. No loop runs through an instance without an obstacle.
static void place(fuser *f, size_t index) {
  cal_berth *berth = &f->berths[index];
  if (f->placed[index] || berth->obstacle) return;
  f->placed[index] = true;
  for (size_t r = 0; r < berth->reader_count; r++)
    if (berth->readers[r]->to.instance != CAL_OUTSIDE) place(f, berth->readers[r]->to.instance);
  const cal_cadence *own = berth->cadence;
  cal_group *group = f->fuses && !own->prologue && !own->varies ? group_of_readers(f, berth) : NULL;
  if (!group || may_hold_up(berth, group) || !try_joining(f, index, group)) {
    group = CAL_NEW(f->c, cal_group);
    group->varies = own->varies;
    f->cycles[index] = 1;
  }
  cal_entity *actor = f->network->instances[index].actor;
  CAL_PUSH(f->c, group->members, group->member_count) = (cal_group_member){index, actor, .wires = berth->wires};
  group->input_count += actor->input_count;
  group->private_bytes += own->private_bytes;
  group->table_bytes += own->table_bytes;
  group->inlined += own->inlined;
  berth->group = group;
}

static bool is_same_end(cal_end one, cal_end other) { return one.instance == other.instance && one.port == other.port; }

// Members that read one channel at one rate share a port, unless the first firings may take them out of step.
static cal_joint join_input(const fuser *f, cal_group *group, size_t m, size_t port) {
  const cal_group_member *member = &group->members[m];
  const cal_connection *source = f->berths[member->instance].sources[port];
  cal_lane lane = {member->wires[port], tokens_at(f, (cal_end){member->instance, port}), m, port};
  for (size_t w = 0; source && w < m; w++)
    if (group->members[w].instance == source->from.instance) return group->members[w].joints[source->from.port];
  for (size_t p = 0; source && !member->actor->cadence->prologue && p < group->port_count; p++) {
    const cal_connection *other =
        f->berths[group->members[group->ports[p].member].instance].sources[group->ports[p].port];
    if (other && is_same_end(other->from, source->from) && group->ports[p].tokens == lane.tokens)
      return (cal_joint){true, p};
  }
  CAL_PUSH(f->c, group->ports, group->port_count) = lane;
  return (cal_joint){true, group->port_count - 1};
}

static void lay_out(const fuser *f, cal_group *group) {
  size_t count = group->member_count, *warm_ups = cal_allocate(f->c, count, sizeof *warm_ups);
  cal_group_member *backwards = group->members;
  group->members = cal_allocate(f->c, count, sizeof *group->members);
  for (size_t m = 0; m < count; m++) {
    cal_group_member *member = &group->members[m];
    *member = backwards[count - 1 - m];
    const cal_entity *actor = member->actor;
    member->cycles = f->cycles[member->instance];
    member->joints = cal_allocate(f->c, actor->port_count, sizeof *member->joints);
    member->gathers = actor->cadence->taps != NULL;
    for (size_t p = 0; p < actor->input_count; p++) {
      cal_joint joint = member->joints[p] = join_input(f, group, m, p);
      member->gathers &= joint.outer;
      if (!joint.outer) warm_ups[m] = size_max(warm_ups[m], warm_ups[group->buffers[joint.index].member]);
    }
    group->input_count = group->port_count;
    for (size_t p = actor->input_count; p < actor->port_count; p++) {
      cal_lane lane = {actor->ports[p].type->container, tokens_at(f, (cal_end){member->instance, p}), m, p};
      bool outer = m == count - 1;
      member->joints[p] = (cal_joint){outer, outer ? group->port_count : group->buffer_count};
      *(outer ? &CAL_PUSH(f->c, group->ports, group->port_count)
              : &CAL_PUSH(f->c, group->buffers, group->buffer_count)) = lane;
    }
    member->wait = warm_ups[m];
    size_t memory = divide_up(actor->cadence->memory, member->cycles);
    if (member->gathers) group->history = size_max(group->history, memory);
    if (!member->gathers) warm_ups[m] += memory;
    group->warm_up = size_max(group->warm_up, warm_ups[m]);
    group->work += actor->cadence->work * (double)member->cycles;
  }
}

static void find_backlogs(const fuser *f, cal_group *group) {
  for (size_t m = group->member_count; m--;) {
    const cal_group_member *reader = &group->members[m];
    for (size_t p = 0; p < reader->actor->input_count; p++) {
      if (reader->joints[p].outer) continue;
      const cal_lane *lane = &group->buffers[reader->joints[p].index];
      size_t held = divide_up(cal_room_of(f->berths[reader->instance].sources[p]), lane->tokens);
      size_t *backlog = &group->members[lane->member].backlog;
      *backlog = size_max(*backlog, reader->backlog + held);
    }
  }
}

cal_berth *cal_fuse(cal_compiler *c, const cal_network *network, bool open, bool fuses) {
  size_t count = network->instance_count;
  fuser f = {c,
             network,
             cal_allocate(c, count, sizeof(cal_berth)),
             cal_allocate(c, count, sizeof(size_t)),
             cal_allocate(c, count, sizeof(bool)),
             fuses};
  size_t *seen = cal_allocate(c, count, sizeof *seen), *queue = cal_allocate(c, count, sizeof *queue);
  trace_wires(&f, open);
  for (size_t i = 0; i < count; i++) judge(&f, i, seen, queue);
  for (size_t i = 0; i < count; i++) place(&f, i);
  for (size_t i = 0; i < count; i++) {
    cal_group *group = f.berths[i].group;
    if (!group || group->port_count) continue;
    lay_out(&f, group);
    find_backlogs(&f, group);
  }
  return f.berths;
}
