#include "engine/plan/loops.h"

#include "engine/graph/rates.h"

static void add_wait(loops *graph, size_t from, size_t to, size_t port, double slack) {
  graph->waits[graph->count++] = (wait){(uint8_t)from, (uint8_t)to, port, slack};
}

// An input's slack is its initial tokens, counted in the reader's messages.
static void add_inputs(loops *graph, const problem *given, const levada_actor *actor, size_t mode) {
  for (const graph_port *port = actor->ports; port < actor->ports + actor->port_count; port++) {
    size_t moved = rate_moved(port->rates[mode], 0, given->traffic.firings[mode][actor->id]);
    if (!port->input || !moved) continue;
    size_t spare = port->channel->initial - size_min(port->channel->initial, port->rates[mode].peek);
    add_wait(graph, port->channel->writer->actor->id, actor->id, port->id,
             (double)spare * (double)given->traffic.messages[mode][port->id] / (double)moved);
  }
}

void loops_init(loops *out_loops, const routing *routes, size_t mode) {
  const problem *given = routes->given;
  size_t actors = out_loops->actor_count = given->graph->actor_count;
  size_t first[PROBLEM_MAX_ACTORS], last[PROBLEM_MAX_ACTORS];
  out_loops->count = 0;
  for (size_t a = 0; a < actors; a++) {
    add_inputs(out_loops, given, given->graph->actors[a], mode);

    first[a] = last[a] = GRAPH_NONE;
  }

  for (size_t i = 0; i < actors && given->traffic.order[mode][i] != GRAPH_NONE; i++) {
    size_t actor = given->traffic.order[mode][i], stage = routes->stages[actor];
    if (first[stage] == GRAPH_NONE)
      first[stage] = actor;
    else
      add_wait(out_loops, last[stage], actor, GRAPH_NONE, 0);
    last[stage] = actor;
  }
  for (size_t stage = 0; stage < actors; stage++)
    if (first[stage] != last[stage]) add_wait(out_loops, last[stage], first[stage], GRAPH_NONE, 1);
}

static double step_ns(const wait *step, const double *spans_ns, const double *delays_ns) {
  return spans_ns[step->to] + (step->port == GRAPH_NONE ? 0 : delays_ns[step->port]);
}

// Bellman and Ford's longest paths, where slack takes away the period. If they never settle, some loop is slower than
// the period: returns an actor on or after it. `entries` gets each path's last step.
static size_t find_slower(const loops *graph, const double *spans_ns, const double *delays_ns, double period_ns,
                          const wait **entries) {
  double reach_ns[PROBLEM_MAX_ACTORS] = {0};
  size_t changed = 0;
  for (size_t pass = 0; pass <= graph->actor_count && changed != GRAPH_NONE; pass++) {
    changed = GRAPH_NONE;
    for (const wait *step = graph->waits; step < graph->waits + graph->count; step++) {
      double through_ns = reach_ns[step->from] + step_ns(step, spans_ns, delays_ns) - step->slack * period_ns;
      if (through_ns <= reach_ns[step->to] + 1e-6 * period_ns) continue;
      reach_ns[step->to] = through_ns;
      entries[step->to] = step;
      changed = step->to;
    }
  }
  return changed;
}

// Each loop that is found raises the period to its own, so none is found twice.
double loops_slowest(const loops *graph, const double *spans_ns, const double *delays_ns, double least_ns,
                     uint64_t *out_members) {
  while (isfinite(least_ns)) {
    const wait *entries[PROBLEM_MAX_ACTORS] = {0};
    size_t actor = find_slower(graph, spans_ns, delays_ns, least_ns, entries);
    for (size_t i = 0; i < graph->actor_count && actor != GRAPH_NONE; i++)
      actor = entries[actor] ? entries[actor]->from : GRAPH_NONE;
    double latency_ns = 0, slack = 0;
    uint64_t members = 0;
    for (; actor != GRAPH_NONE && entries[actor] && !(members & actor_bit(actor)); actor = entries[actor]->from) {
      members |= actor_bit(actor);
      latency_ns += step_ns(entries[actor], spans_ns, delays_ns);
      slack += entries[actor]->slack;
    }
    if (slack <= 0 || latency_ns / slack <= least_ns) break;
    least_ns = latency_ns / slack;
    *out_members = members;
  }
  return least_ns;
}
