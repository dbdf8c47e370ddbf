#include "engine/graph/rates.h"

#include "engine/base/error.h"

#include <stdlib.h>

__extension__ typedef unsigned __int128 wide;

// Solves one connected set at a time. `firings` holds a solution for the members so far, and grows by whole factors.
typedef struct solver {
  const levada_graph *graph;
  size_t mode;
  const size_t *groups;
  size_t *firings;
  size_t *members, member_count;
  levada_error *error;
} solver;

static wide gcd(wide a, wide b) {
  while (b) {
    wide rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

static levada_status refuse_count(const solver *s, const levada_actor *actor) {
  return levada_fail(s->error, LEVADA_INVALID,
                     "the rates of mode %zu make actor '%s' fire over 2^31 times in an iteration: expected fewer",
                     s->mode, actor->name);
}

static levada_status scale(solver *s, wide factor) {
  for (size_t i = 0; factor > 1 && i < s->member_count; i++) {
    size_t *firings = &s->firings[s->members[i]];
    if (factor > RATES_MAX_FIRINGS / *firings) return refuse_count(s, s->graph->actors[s->members[i]]);
    *firings *= (size_t)factor;
  }
  return LEVADA_OK;
}

// Adds `actor`, firing above / below times, and scales the set until that is a whole number of each of its periods.
static levada_status admit(solver *s, const levada_actor *actor, wide above, wide below) {
  wide common = gcd(above, below);
  if (above / common > RATES_MAX_FIRINGS) return refuse_count(s, actor);
  TRY(scale(s, below / common));
  s->firings[actor->id] = (size_t)(above / common);
  s->members[s->member_count++] = actor->id;
  for (size_t p = 0; p < actor->port_count; p++) {
    size_t period = actor->ports[p].rates[s->mode].period;
    TRY(scale(s, period / gcd(period, s->firings[actor->id])));
  }
  return LEVADA_OK;
}

static levada_status refuse_channel(const solver *s, const graph_port *reader) {
  const graph_port *writer = reader->channel->writer;
  levada_rate out = writer->rates[s->mode], in = reader->rates[s->mode];
  return levada_fail(s->error, LEVADA_INVALID,
                     "channel '%s' cannot balance in mode %zu: it gets %zu tokens every %zu firings of '%s', and '%s' "
                     "takes %zu every %zu, which no number of firings reconciles with the rest of the graph",
                     writer->name, s->mode, out.tokens, out.period, writer->actor->name, reader->name, in.tokens,
                     in.period);
}

// `near` belongs to a member, and `far` is the other end of its channel.
static levada_status balance(solver *s, const graph_port *near, const graph_port *far) {
  const graph_port *reader = near->input ? near : far;
  levada_rate here = near->rates[s->mode], there = far->rates[s->mode];
  if (!rate_binds(s->groups, reader) || (!here.tokens && !there.tokens)) return LEVADA_OK;
  if (!here.tokens || !there.tokens) return refuse_channel(s, reader);
  size_t tokens = rate_moved(here, 0, s->firings[near->actor->id]), known = s->firings[far->actor->id];
  if (!known) return admit(s, far->actor, (wide)tokens * there.period, there.tokens);
  return rate_moved(there, 0, known) == tokens ? LEVADA_OK : refuse_channel(s, reader);
}

static levada_status solve_from(solver *s, const levada_actor *root) {
  s->member_count = 0;
  TRY(admit(s, root, 1, 1));
  for (size_t i = 0; i < s->member_count; i++) {
    const levada_actor *actor = s->graph->actors[s->members[i]];
    for (const graph_port *port = actor->ports; port < actor->ports + actor->port_count; port++) {
      if (port->input) TRY(balance(s, port, port->channel->writer));
      for (size_t r = 0; !port->input && r < port->channel->reader_count; r++)
        TRY(balance(s, port, port->channel->readers[r]));
    }
  }
  return LEVADA_OK;
}

levada_status rates_solve(const levada_graph *graph, size_t mode, const size_t *groups, size_t *out_firings,
                          levada_error *error) {
  solver s = {graph, mode, groups, out_firings, calloc(graph->actor_count, sizeof(size_t)), 0, error};
  if (!s.members) return fail_memory(error, "rate analysis");
  for (size_t a = 0; a < graph->actor_count; a++) out_firings[a] = 0;
  levada_status status = LEVADA_OK;
  for (size_t a = 0; a < graph->actor_count && status == LEVADA_OK; a++)
    if (groups[a] != GRAPH_NONE && !out_firings[a] && actor_fires_in(graph->actors[a], mode))
      status = solve_from(&s, graph->actors[a]);
  free(s.members);
  return status;
}
