// A source, ten dynamic actors and a sink, passing one 4-byte token a firing. chain_tbb.cpp does the same in oneTBB.
//
//   chain [TOKENS]
//
// It is timed on one thread and on all, with actors that fire as often as they can in a call, and that fire once.
#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/cpu/cpu.h"

#include <levada/graph.h>

#include <stdio.h>
#include <stdlib.h>

enum { LINKS = 10 };

// Each actor's own, on a cache line of its own.
typedef struct progress {
  _Alignas(64) size_t burst;
  size_t tokens, done;
  uint32_t hash;
} progress;

static uint32_t transform(uint32_t token) { return token * 3 + 1; }

static levada_outcome fire_source(levada_firing *firing) {
  progress *self = firing->state;
  levada_span *out = &firing->ports[0];
  if (!out->count) return LEVADA_BLOCKED;
  size_t count = out->moved = size_min(size_min(out->count, self->burst), self->tokens - self->done);
  for (size_t i = 0; i < count; i++) ((uint32_t *)out->data)[i] = (uint32_t)(self->done + i);
  self->done += count;
  return self->done == self->tokens ? LEVADA_FINISHED : LEVADA_FIRED;
}

static levada_outcome fire_link(levada_firing *firing) {
  const progress *self = firing->state;
  levada_span *in = &firing->ports[0], *out = &firing->ports[1];
  if (!in->count) return LEVADA_STARVED;
  if (!out->count) return LEVADA_BLOCKED;
  if (self->burst == 1) {
    *(uint32_t *)out->data = transform(*(const uint32_t *)in->data);
    in->moved = out->moved = 1;
    return LEVADA_FIRED;
  }
  size_t count = in->moved = out->moved = size_min(in->count, out->count);
  const uint32_t *from = in->data;
  uint32_t *to = out->data;
  for (size_t i = 0; i < count; i++) to[i] = transform(from[i]);
  return LEVADA_FIRED;
}

static levada_outcome fire_sink(levada_firing *firing) {
  progress *self = firing->state;
  levada_span *in = &firing->ports[0];
  size_t count = in->moved = size_min(in->count, self->burst);
  uint32_t hash = self->hash;
  for (size_t i = 0; i < count; i++) hash = hash * 31 + ((const uint32_t *)in->data)[i];
  self->hash = hash;
  self->done += count;
  return count ? LEVADA_FIRED : LEVADA_STARVED;
}

static const levada_port ports[] = {
    {"in", LEVADA_INPUT, {LEVADA_U32}, {1}}, {"out", LEVADA_OUTPUT, {LEVADA_U32}, {1}}, {0}};
static const levada_port sink_ports[] = {{"in", LEVADA_INPUT, {LEVADA_U32}, {1}}, {0}};
static const levada_variant variants[] = {
    {sizeof *variants, fire_source}, {sizeof *variants, fire_link}, {sizeof *variants, fire_sink}};
static const levada_actor_type types[] = {
    {sizeof *types, "source", .ports = ports + 1, .traits = LEVADA_DYNAMIC, .cpu = &variants[0]},
    {sizeof *types, "link", .ports = ports, .traits = LEVADA_DYNAMIC, .cpu = &variants[1]},
    {sizeof *types, "sink", .ports = sink_ports, .traits = LEVADA_DYNAMIC, .cpu = &variants[2]},
};

static levada_error error;

static void require(levada_status status) {
  if (status == LEVADA_OK) return;
  fprintf(stderr, "chain: %s\n", error.message);
  exit(1);
}

static uint32_t expected_hash(size_t tokens) {
  uint32_t hash = 0;
  for (size_t i = 0; i < tokens; i++) {
    uint32_t token = (uint32_t)i;
    for (int link = 0; link < LINKS; link++) token = transform(token);
    hash = hash * 31 + token;
  }
  return hash;
}

// Nanoseconds a token.
static double measure(size_t tokens, size_t burst, size_t threads) {
  progress states[LINKS + 2], *sink = &states[LINKS + 1];
  levada_graph *graph = NULL;
  levada_settings *options = NULL;
  levada_job *job = NULL;
  char name[32], from[32], to[32];
  require(levada_graph_create(1, &graph, &error));
  for (int a = 0; a < LINKS + 2; a++) {
    states[a] = (progress){burst, tokens};
    snprintf(name, sizeof name, "%d", a);
    snprintf(from, sizeof from, "%d.out", a - 1);
    snprintf(to, sizeof to, "%d.in", a);
    require(levada_graph_add(graph, name, &types[(a > 0) + (a > LINKS)], NULL, &states[a], &error));
    if (a) require(levada_graph_connect(graph, from, to, &error));
  }
  snprintf(name, sizeof name, "%zu", threads);
  require(levada_settings_create(&options, &error));
  require(levada_settings_set(options, "threads", name, &error));
  require(levada_job_create(graph, options, &job, &error));
  uint64_t begin_ns = clock_ns();
  require(levada_job_run(job, 0, LEVADA_UNTIL_END, &error));
  uint64_t time_ns = clock_ns() - begin_ns;
  if (sink->done != tokens || sink->hash != expected_hash(tokens))
    require(levada_fail(&error, LEVADA_FAILED, "the sink got the wrong tokens"));
  levada_job_destroy(job);
  levada_settings_destroy(options);
  levada_graph_destroy(graph);
  return (double)time_ns / (double)tokens;
}

int main(int argc, char **argv) {
  size_t tokens = argc > 1 ? strtoull(argv[1], NULL, 10) : 2000000, cores = cpu_cores();
  if (!tokens) require(levada_fail(&error, LEVADA_INVALID, "usage: chain [TOKENS]"));
  double one_thread = measure(tokens, SIZE_MAX, 1), all_threads = measure(tokens, SIZE_MAX, cores);
  double once_one_thread = measure(tokens, 1, 1), once_all_threads = measure(tokens, 1, cores);
  printf("{\"tokens\": %zu, \"threads\": %zu, \"ns_per_token\": %.3f, \"ns_per_token_one_thread\": %.3f, "
         "\"once_ns_per_token\": %.3f, \"once_ns_per_token_one_thread\": %.3f}\n",
         tokens, cores, all_threads, one_thread, once_all_threads, once_one_thread);
  return 0;
}
