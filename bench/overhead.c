// What the engine itself costs in training: the graph of env, act, store and learn, with actors that do nothing, at one
// update for each step.
//
//   overhead [ITERATIONS]
#include "engine/base/clock.h"
#include "engine/base/error.h"

#include <levada/graph.h>

#include <stdio.h>
#include <stdlib.h>

enum { WEIGHTS = 5000, ITERATIONS_IN_RUN = 64 };

#define FLOATS(name, direction, count)                                                                                 \
  name, direction, {LEVADA_F32, 1, {count}}, { 1 }

static levada_outcome do_nothing(levada_firing *firing) {
  (void)firing;
  return LEVADA_FIRED;
}

static levada_status create_weights(levada_actor *actor, void **out_state, levada_error *error) {
  levada_buffer *weights = NULL;
  TRY(levada_buffer_create(levada_actor_device(actor), WEIGHTS * sizeof(float), &weights, error));
  *out_state = weights;
  levada_actor_set_view(actor, 1, (levada_memory){weights, 0});
  return LEVADA_OK;
}

static void destroy_weights(void *state) { levada_buffer_destroy(state); }

static const levada_port env[] = {{FLOATS("actions", LEVADA_INPUT, 1)},
                                  {FLOATS("observations", LEVADA_OUTPUT, 5)},
                                  {FLOATS("transitions", LEVADA_OUTPUT, 11)},
                                  {0}};
static const levada_port act[] = {{FLOATS("observations", LEVADA_INPUT, 5)},
                                  {FLOATS("actions", LEVADA_OUTPUT, 1)},
                                  {FLOATS("weights", LEVADA_INPUT, WEIGHTS)},
                                  {0}};
static const levada_port store[] = {
    {FLOATS("transitions", LEVADA_INPUT, 11)}, {FLOATS("batches", LEVADA_OUTPUT, 352)}, {0}};
static const levada_port learn[] = {
    {FLOATS("batches", LEVADA_INPUT, 352)}, {FLOATS("weights", LEVADA_OUTPUT, WEIGHTS), LEVADA_VIEW}, {0}};
static const levada_variant idle = {sizeof idle, do_nothing};
static const levada_variant learner = {sizeof learner, do_nothing, create_weights, destroy_weights};
static const levada_actor_type types[] = {
    {sizeof *types, "env", .ports = env, .traits = LEVADA_CALLER_THREAD, .cpu = &idle},
    {sizeof *types, "act", .ports = act, .cpu = &idle},
    {sizeof *types, "store", .ports = store, .cpu = &idle},
    {sizeof *types, "learn", .ports = learn, .traits = LEVADA_TEAM, .cpu = &learner},
};
static const char *const channels[][2] = {{"env.observations", "act.observations"},
                                          {"act.actions", "env.actions"},
                                          {"env.transitions", "store.transitions"},
                                          {"store.batches", "learn.batches"},
                                          {"learn.weights", "act.weights"}};

static levada_status build(levada_graph **out_graph, levada_job **out_job, levada_error *error) {
  TRY(levada_graph_create(1, out_graph, error));
  for (size_t a = 0; a < COUNT_OF(types); a++)
    TRY(levada_graph_add(*out_graph, types[a].name, &types[a], NULL, NULL, error));
  for (size_t c = 0; c < COUNT_OF(channels); c++)
    TRY(levada_graph_connect(*out_graph, channels[c][0], channels[c][1], error));
  TRY(levada_graph_prime(*out_graph, "env.observations", NULL, 1, error));
  TRY(levada_graph_prime(*out_graph, "learn.weights", NULL, 1, error));
  return levada_job_create(*out_graph, NULL, out_job, error);
}

static levada_status time_runs(levada_job *job, size_t runs, size_t iterations, double *out_ns, levada_error *error) {
  uint64_t begin_ns = clock_ns();
  for (size_t run = 0; run < runs; run++) TRY(levada_job_run(job, 0, iterations, error));
  *out_ns = (double)(clock_ns() - begin_ns) / (double)(runs * iterations);
  return LEVADA_OK;
}

int main(int argc, char **argv) {
  size_t runs = (argc > 1 ? strtoull(argv[1], NULL, 10) : 5000000) / ITERATIONS_IN_RUN + 1;
  levada_graph *graph = NULL;
  levada_job *job = NULL;
  levada_error error;
  double iteration_ns = 0, run_ns = 0;
  bool failed = build(&graph, &job, &error) || time_runs(job, runs, ITERATIONS_IN_RUN, &iteration_ns, &error) ||
                time_runs(job, runs, 1, &run_ns, &error);
  if (failed)
    fprintf(stderr, "overhead: %s\n", error.message);
  else
    printf("{\"iterations\": %zu, \"ns_per_iteration\": %.2f, \"ns_per_run_of_one\": %.2f}\n", runs * ITERATIONS_IN_RUN,
           iteration_ns, run_ns);
  levada_job_destroy(job);
  levada_graph_destroy(graph);
  return failed;
}
