// Dynamic actors of the kind that a compiled dataflow network has: each call takes all that its spans allow.
#ifndef LEVADA_TESTS_RUN_NETWORK_H
#define LEVADA_TESTS_RUN_NETWORK_H

#include "engine/base/sizes.h"
#include "engine/run/support.h"

typedef struct node {
  size_t limit;    // The tokens that a source gives, or that a sink takes before it finishes. 0 is no limit for a sink.
  unsigned rounds; // Of work on each token.
  size_t count;
  uint32_t digest; // Of the tokens that a sink took, in order.
} node;

static inline uint32_t stir(uint32_t value, unsigned rounds) {
  for (unsigned i = 0; i < rounds; i++) value = (value ^ value >> 15) * 2654435761U + 1;
  return value;
}

static inline uint32_t digest_with(uint32_t digest, uint32_t token) { return digest * 31 + token; }

static inline levada_outcome give(levada_firing *firing) {
  node *self = firing->state;
  levada_span *out = firing->ports;
  out->moved = size_min(out->count, self->limit - self->count);
  for (size_t i = 0; i < out->moved; i++) ((uint32_t *)out->data)[i] = (uint32_t)self->count++;
  return self->count == self->limit ? LEVADA_FINISHED : LEVADA_BLOCKED;
}

static inline levada_outcome pass_on(levada_firing *firing) {
  node *self = firing->state;
  levada_span *in = firing->ports, *out = in + 1;
  size_t count = in->moved = out->moved = size_min(in->count, out->count);
  for (size_t i = 0; i < count; i++) ((uint32_t *)out->data)[i] = stir(((const uint32_t *)in->data)[i], self->rounds);
  self->count += count;
  return count == in->count ? LEVADA_STARVED : LEVADA_BLOCKED;
}

static inline levada_outcome add_up(levada_firing *firing) {
  levada_span *left = firing->ports, *right = left + 1, *out = left + 2;
  size_t pairs = size_min(left->count, right->count);
  size_t count = left->moved = right->moved = out->moved = size_min(pairs, out->count);
  for (size_t i = 0; i < count; i++)
    ((uint32_t *)out->data)[i] = ((const uint32_t *)left->data)[i] + ((const uint32_t *)right->data)[i];
  return count == pairs ? LEVADA_STARVED : LEVADA_BLOCKED;
}

static inline levada_outcome take_in(levada_firing *firing) {
  node *self = firing->state;
  levada_span *in = firing->ports;
  in->moved = self->limit ? size_min(in->count, self->limit - self->count) : in->count;
  for (size_t i = 0; i < in->moved; i++) self->digest = digest_with(self->digest, ((const uint32_t *)in->data)[i]);
  self->count += in->moved;
  return self->limit && self->count == self->limit ? LEVADA_FINISHED : LEVADA_STARVED;
}

#define NODE_TRAITS (LEVADA_DYNAMIC | LEVADA_STATEFUL)

static const levada_actor_type giver =
    TYPE("giver", .ports = PORTS(OUTPUT("out", 1)), .traits = NODE_TRAITS, VARIANT(give));
static const levada_actor_type passer =
    TYPE("passer", .ports = PORTS(INPUT("in", 1), OUTPUT("out", 1)), .traits = NODE_TRAITS, VARIANT(pass_on));
static const levada_actor_type adder = TYPE("adder", .ports = PORTS(INPUT("in", 1), INPUT("back", 1), OUTPUT("out", 1)),
                                            .traits = NODE_TRAITS, VARIANT(add_up));
static const levada_actor_type taker =
    TYPE("taker", .ports = PORTS(INPUT("in", 1)), .traits = NODE_TRAITS, VARIANT(take_in));

// Adds actor "nINDEX", whose input reads "n(INDEX - 1).out".
static inline void append(levada_graph *graph, const levada_actor_type *type, void *context) {
  char name[32], from[32], to[32];
  size_t index = graph->actor_count;
  snprintf(name, sizeof name, "n%zu", index);
  snprintf(from, sizeof from, "n%zu.out", index - 1);
  snprintf(to, sizeof to, "n%zu.in", index);
  add(graph, name, type, context);
  if (index) join(graph, from, to);
}

// The default plan for `cores` cores, whatever this machine has.
static inline levada_job *create_on_cores(levada_graph *graph, size_t cores, bool fixed) {
  plan placed;
  levada_job *job = NULL;
  ASSERT_OK(plan_init(&placed, graph, NULL, cores, &failure));
  placed.fixed = fixed;
  ASSERT_OK(job_create_planned(graph, &placed, NULL, &job, &failure));
  return job;
}

#endif
