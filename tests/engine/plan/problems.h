// Planning problems with made-up costs.
#ifndef LEVADA_TESTS_PLAN_PROBLEMS_H
#define LEVADA_TESTS_PLAN_PROBLEMS_H

#include "engine/plan/search.h"
#include "engine/run/support.h"

#include <levada/random.h>

enum { GPU = 1, ITERATIONS = 1000000 };

#define JITTER(workers) (1 + 0.03 * (double)((workers)-1))

static problem given;
static levada_graph *chain;

// Actor `a` also reads what actor `loops[a].from` made `loops[a].tokens` iterations ago. Without tokens it does not.
typedef struct feedback {
  size_t from, tokens;
} feedback;

static inline levada_status describe_link(levada_actor *actor, levada_error *error) {
  (void)error;
  const size_t *elements = levada_actor_context(actor);
  levada_actor_set_shape(actor, 0, &(levada_shape){LEVADA_U32, 1, {*elements}});
  for (size_t p = 2; p < actor->port_count; p++)
    if (strcmp(actor->type->ports[p].name, "in") == 0) levada_actor_set_shape(actor, p, &actor->ports[0].shape);
  return LEVADA_OK;
}

#define LINK(...)                                                                                                      \
  TYPE("link", "", PORTS(OUTPUT("out", 1), OUTPUT("back", 1), __VA_ARGS__), NULL, LEVADA_TEAM, &idle, &idle, NULL,     \
       describe_link)

static const levada_variant idle = {sizeof idle, do_nothing};
// By whether it has a neighbour before it, and feedback.
static const levada_actor_type links[2][2] = {{LINK({0}), LINK(INPUT("old", 1))},
                                              {LINK(INPUT("in", 1)), LINK(INPUT("in", 1), INPUT("old", 1))}};

static inline void drop_problem(void) {
  traffic_deinit(&given.traffic);
  levada_graph_destroy(chain);
  chain = NULL;
}

// A chain on `cores` cores, whose links cost nothing. An actor's output goes back at most once.
static inline void pose_chain(size_t count, const double *costs_ns, const feedback *loops, size_t token_bytes,
                              size_t cores) {
  static size_t elements;
  elements = token_bytes / sizeof(uint32_t);
  drop_problem();
  chain = new_graph();
  char name[32], from[32], to[32];
  for (size_t a = 0; a < count; a++) {
    snprintf(name, sizeof name, "a%zu", a);
    add(chain, name, &links[a > 0][loops && loops[a].tokens], &elements);
    snprintf(from, sizeof from, "a%zu.out", a - 1);
    snprintf(to, sizeof to, "a%zu.in", a);
    if (a) join(chain, from, to);
  }
  for (size_t a = 0; loops && a < count; a++) {
    if (!loops[a].tokens) continue;
    snprintf(from, sizeof from, "a%zu.back", loops[a].from);
    snprintf(to, sizeof to, "a%zu.old", a);
    join(chain, from, to);
    ASSERT_OK(levada_graph_prime(chain, from, NULL, loops[a].tokens, &failure));
  }
  memset(&given, 0, sizeof given);
  given.graph = chain;
  given.outlook = (outlook){{ITERATIONS}, {ITERATIONS}, ITERATIONS};
  given.platform = (platform){{{.id = "cpu"}}, 1, cores, {0, 0, INFINITY}, 0, INFINITY};
  given.cores = given.most_workers = cores;
  given.teams[0] = (cost_row){1, .actors = UINT64_MAX};
  for (size_t a = 0; a < count; a++) {
    given.teams[0].firing_ns[0][a] = costs_ns[a];
    given.pinned[a] = GRAPH_NONE;
  }
  ASSERT_OK(traffic_init(&given.traffic, chain, &failure));
}

// It starts in 0.5 s. Its links take 5 us, and pinned memory moves 10 GB/s. A negative cost is an actor without a
// variant.
static inline void add_gpu(size_t count, const double *costs_ns) {
  given.platform.count = 2;
  given.platform.devices[GPU] = (platform_device){
      {DEVICE_CUDA},
      "cuda:0",
      .startup_ns = 0.5e9,
      .links = {
          [TRANSFER_COPY] = {12e3, 12e3, 4}, [TRANSFER_PINNED] = {6e3, 6e3, 10}, [TRANSFER_SHARED] = {5e3, 5e3, 11}}};
  given.accelerators[GPU].team = 1;
  for (size_t a = 0; a < count; a++) {
    given.accelerators[GPU].firing_ns[0][a] = costs_ns[a];
    given.accelerators[GPU].actors |= costs_ns[a] < 0 ? 0 : actor_bit(a);
  }
}

static inline size_t draw_below(levada_random *random, size_t count) {
  return (size_t)levada_random_uniform(random, 0, (double)count);
}

// Costs, and loops of which each leaves another actor.
static inline void draw_chain(levada_random *random, size_t count, double *out_costs_ns, feedback *out_loops) {
  uint64_t taken = 0;
  for (size_t a = 0; a < count; a++) {
    out_costs_ns[a] = levada_random_uniform(random, 1e3, 100e3);
    size_t from = a + draw_below(random, count - a);
    out_loops[a] = (feedback){from, taken & actor_bit(from) || draw_below(random, 2) ? 0 : 1 + draw_below(random, 3)};
    taken |= out_loops[a].tokens ? actor_bit(from) : 0;
  }
}

#define ASSERT_NEAR(value, expected, share)                                                                            \
  do {                                                                                                                 \
    if (!(fabs((value) / (expected)-1) <= (share))) GIVE_UP("%g is not near %g", (double)(value), (double)(expected)); \
  } while (0)

#endif
