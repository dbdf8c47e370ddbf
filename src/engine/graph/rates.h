// The arithmetic of static rates.
#ifndef LEVADA_GRAPH_RATES_H
#define LEVADA_GRAPH_RATES_H

#include "engine/base/sizes.h"
#include "engine/graph/graph.h"

#define RATES_MAX_FIRINGS ((size_t)1 << 31) // Of one actor in an iteration.

// The tokens that `count` firings move, after `done` firings.
static inline size_t rate_moved(levada_rate rate, size_t done, size_t count) {
  return (done % rate.period + count) / rate.period * rate.tokens;
}

// The tokens in the span of a call of `count` firings.
static inline size_t rate_shown(levada_rate rate, size_t count) {
  return (rate.period > 1 ? 1 : count) * rate.tokens + rate.peek;
}

// How many of `count` firings a span of `available` tokens allows.
static inline size_t rate_allowed(levada_rate rate, size_t available, size_t count) {
  if (available < rate.tokens + rate.peek) return 0;
  return rate.period > 1 || !rate.tokens ? count : size_min(count, (available - rate.peek) / rate.tokens);
}

// Whether the channel of `reader` joins two static actors of one group. `groups` is as from graph_components.
static inline bool rate_binds(const size_t *groups, const graph_port *reader) {
  size_t group = groups[reader->actor->id];
  return group != GRAPH_NONE && group == groups[reader->channel->writer->actor->id];
}

// The fewest firings of each actor that complete its periods and leave every channel inside a group as it was; 0 for
// an actor that is dynamic or idle in `mode`. Refuses rates that cannot balance, naming a channel.
levada_status rates_solve(const levada_graph *graph, size_t mode, const size_t *groups, size_t *out_firings,
                          levada_error *error);

#endif
