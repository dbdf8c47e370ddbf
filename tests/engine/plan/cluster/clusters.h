// Clusters and chains with made-up costs.
#ifndef LEVADA_TESTS_PLAN_CLUSTER_CLUSTERS_H
#define LEVADA_TESTS_PLAN_CLUSTER_CLUSTERS_H

#include "engine/base/support.h"
#include "engine/plan/cluster/spread.h"

#include <levada/random.h>

#include <math.h>
#include <stdio.h>

enum { MOST_ACTORS = 4000, MOST_CHAINS = 3 };

#define MS 1e6
#define MB 1e6
#define assert_near(found, expected, part) assert_float_equal((found) / (expected), 1, part)

static spread_problem given;

static inline spread_cost *cost_of(size_t chain, size_t node, size_t actor) {
  return &given.chains[chain].costs[node * given.chains[chain].count + actor];
}

// Equal nodes, whose messages cost next to nothing.
static inline void make_cluster(size_t nodes) {
  given = (spread_problem){.node_count = nodes};
  for (size_t n = 0; n < nodes; n++) given.nodes[n] = (spread_node){1e12, {.bytes_per_ns = 1e12}};
}

// Equal actors that offer no slices, and pass on a megabyte each.
static inline spread_chain *add_chain(size_t count, double actor_ns, double items) {
  static spread_actor actors[MOST_CHAINS][MOST_ACTORS];
  static spread_cost costs[MOST_CHAINS][MOST_ACTORS * SPREAD_MAX_NODES];
  static char names[MOST_ACTORS][24];
  size_t c = given.chain_count++;
  given.chains[c] = (spread_chain){actors[c], count, costs[c], MB, items};
  for (size_t a = 0; a < count; a++) {
    snprintf(names[a], sizeof names[a], "a%zu", a);
    actors[c][a] = (spread_actor){.name = names[a], .input_bytes = MB};
    for (size_t k = 0; k <= SPREAD_MAX_SLICES; k++) actors[c][a].share[k] = 1;
    for (size_t n = 0; n < given.node_count; n++) *cost_of(c, n, a) = (spread_cost){actor_ns, 0};
  }
  return &given.chains[c];
}

static inline void offer_slices(spread_actor *actor, double halo_bytes) {
  for (size_t k = 2; k <= SPREAD_MAX_SLICES; k++) {
    actor->share[k] = 1 / (float)k;
    actor->halo_bytes[k] = (float)halo_bytes;
  }
}

static inline void slow_down(size_t node, double times) {
  for (size_t c = 0; c < given.chain_count; c++)
    for (size_t a = 0; a < given.chains[c].count; a++) cost_of(c, node, a)->whole_ns *= times;
}

static inline double draw(levada_random *random, double low, double high) {
  return exp(levada_random_uniform(random, log(low), log(high)));
}

static inline void add_random_chain(levada_random *random, size_t count, double items) {
  spread_chain *chain = add_chain(count, 0, items);
  chain->home_ns = draw(random, 0.01, 2) * MS;
  chain->output_bytes = draw(random, 0.001, 0.5) * MB;
  for (size_t a = 0; a < count; a++) {
    double actor_ns = draw(random, 0.5, 20) * MS;
    chain->actors[a].input_bytes = draw(random, 0.01, 1) * MB;
    chain->actors[a].held_bytes = draw(random, 2, 20) * MB;
    if (draw(random, 1, 100) < 30) offer_slices(&chain->actors[a], draw(random, 0.001, 0.05) * MB);
    for (size_t n = 0; n < given.node_count; n++)
      *cost_of(given.chain_count - 1, n, a) = (spread_cost){actor_ns * draw(random, 0.8, 1.25), 0.02 * MS};
  }
}

// In every third, some nodes cannot hold a whole chain. The first nodes do not depend on how many follow.
static inline void make_random(uint64_t seed, size_t nodes, size_t chains, size_t actors, double items) {
  make_cluster(nodes);
  levada_random random = levada_random_start(seed, SPREAD_MAX_NODES);
  for (size_t c = 0; c < chains; c++) add_random_chain(&random, actors, items);
  for (size_t n = 0; n < nodes; n++) {
    random = levada_random_start(seed, n);
    spread_node *node = &given.nodes[n];
    if (seed % 3 == 0) node->memory_bytes = (double)actors * draw(&random, 4, 20) * MB;
    node->link.latency_ns = draw(&random, 5e3, 2e5);
    node->link.bytes_per_ns = draw(&random, 0.1, 3);
    node->link.overhead_ns = node->handling_ns = node->item_ns = 1e4;
    node->handling_ns_per_byte = node->item_ns_per_byte = 0.05;
    slow_down(n, draw(&random, 0.5, 2));
  }
}

static inline size_t count_of(uint64_t nodes) { return (size_t)__builtin_popcountll(nodes); }

static inline uint64_t nodes_of(const spread_route *route) {
  uint64_t nodes = route->leg_count == 0;
  for (size_t l = 0; l < route->leg_count; l++) nodes |= route->legs[l].nodes;
  return nodes;
}

static inline spread best_of(spread_schedule kind) {
  static spread_list list;
  ASSERT_OK(spread_search(&given, kind, &list, &failure));
  return list.choices[0];
}

#endif
