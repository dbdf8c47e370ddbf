#include "workloads/cal/classify/slack.h"

#include "workloads/cal/front/containers.h"

#include <string.h>

enum { MOST_PAIRS = 1 << 20, LOOP_SLACK = 16 };

static bool is_same(const cal_expression *one, const cal_expression *other) {
  bool same = one->form == other->form && one->op == other->op && one->count == other->count &&
              one->variable == other->variable && one->routine == other->routine &&
              cal_value_equal(one->value, other->value);
  for (size_t i = 0; same && i < one->count; i++) same = is_same(one->operands[i], other->operands[i]);
  return same;
}

static bool reads(const cal_action *action, size_t port) {
  for (size_t i = 0; i < action->input_count; i++)
    if (action->patterns[i].port == port) return true;
  return false;
}

static bool reads_another_port(const cal_action *one, const cal_action *other) {
  for (size_t i = 0; i < one->input_count; i++)
    if (!reads(other, one->patterns[i].port)) return true;
  return false;
}

// Guards that differ are taken to exclude each other.
static bool compete(const cal_action *one, const cal_action *other) {
  bool same = one->guard_count == other->guard_count;
  for (size_t i = 0; same && i < one->guard_count; i++) same = is_same(one->guards[i], other->guards[i]);
  return same && reads_another_port(one, other) && reads_another_port(other, one);
}

const cal_action *cal_find_arbitration(const cal_entity *actor) {
  size_t pairs = 0;
  for (const cal_state *state = actor->states; state < actor->states + actor->state_count; state++)
    for (size_t low = 1; low < state->count && pairs < MOST_PAIRS; pairs += low++)
      for (size_t high = 0; high < low; high++) {
        const cal_action *rival = &actor->actions[state->offers[low].action];
        if (compete(&actor->actions[state->offers[high].action], rival)) return rival;
      }
  return NULL;
}

// Whether the guards of `action` read any state that `guard` may.
static bool shares_state(const cal_expression *guard, const cal_action *action) {
  bool shares = guard->form == CAL_CALL && action->guard_count;
  for (size_t g = 0; guard->form == CAL_NAME && guard->variable->role == CAL_STATE && g < action->guard_count; g++)
    shares |= cal_mentions(action->guards[g], guard->variable);
  for (size_t i = 0; i < guard->count; i++) shares |= shares_state(guard->operands[i], action);
  return shares;
}

// Whether some action takes its turn because `port` is empty.
static bool goes_on_without(const cal_entity *actor, size_t port) {
  size_t pairs = 0;
  for (const cal_state *state = actor->states; state < actor->states + actor->state_count; state++)
    for (size_t high = 0; high < state->count && pairs < MOST_PAIRS; high++) {
      const cal_action *waiting = &actor->actions[state->offers[high].action];
      for (size_t low = high + 1; low < state->count && reads(waiting, port); low++, pairs++) {
        const cal_action *other = &actor->actions[state->offers[low].action];
        bool apart = !reads(other, port);
        for (size_t g = 0; apart && g < waiting->guard_count; g++) apart = !shares_state(waiting->guards[g], other);
        if (apart) return true;
      }
    }
  return false;
}

// Marks the instances that tokens from `start` reach, or with `upstream` those whose tokens reach it.
static void spread(const cal_network *network, const cal_berth *berths, size_t start, bool upstream, bool *reached) {
  const cal_berth *berth = &berths[start];
  for (size_t i = 0; i < (upstream ? network->instances[start].actor->input_count : berth->reader_count); i++) {
    const cal_connection *link = upstream ? berth->sources[i] : berth->readers[i];
    size_t next = !link ? CAL_OUTSIDE : upstream ? link->from.instance : link->to.instance;
    if (next == CAL_OUTSIDE || reached[next]) continue;
    reached[next] = true;
    spread(network, berths, next, upstream, reached);
  }
}

size_t *cal_bound_leads(cal_compiler *c, const cal_network *network, const cal_berth *berths) {
  size_t count = network->instance_count, *slack = cal_allocate(c, network->connection_count, sizeof *slack);
  bool *after = cal_allocate(c, 2 * count, sizeof *after), *before = after + count;
  for (size_t i = 0; i < count; i++) {
    const cal_entity *actor = network->instances[i].actor;
    bool leads = false, traced = false;
    for (size_t p = 0; !leads && p < actor->input_count; p++) {
      const cal_connection *source = berths[i].sources[p];
      if (!source || source->from.instance == CAL_OUTSIDE || !goes_on_without(actor, p)) continue;
      if (!traced) spread(network, berths, i, false, memset(after, 0, 2 * count * sizeof *after));
      traced = true;
      leads = after[source->from.instance];
    }
    if (leads) spread(network, berths, i, true, before);
    for (size_t k = 0; leads && k < network->connection_count; k++) {
      size_t from = network->connections[k].from.instance, to = network->connections[k].to.instance;
      bool loops = from != CAL_OUTSIDE && to != CAL_OUTSIDE && after[from] && before[to];
      if (!loops && to == i) slack[k] = 1;
      if (loops && to != i && !slack[k]) slack[k] = LOOP_SLACK; // What has come back adds nothing to its lead.
    }
  }
  return slack;
}
