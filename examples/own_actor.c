// A graph with an actor of one's own. It reads two Fibonacci numbers from its own output, and writes the next.
#include <levada/graph.h>

#include <inttypes.h>
#include <stdio.h>

static levada_outcome add_pairs(levada_firing *firing) {
  const int64_t *in = firing->ports[0].data;
  int64_t *out = firing->ports[1].data, *latest = firing->state;
  for (size_t i = 0; i < firing->count; i++) *latest = out[i] = in[i] + in[i + 1];
  return LEVADA_FIRED;
}

static const levada_port ports[] = {
    {"in", LEVADA_INPUT, {LEVADA_I64}, {.tokens = 1, .peek = 1}},
    {"out", LEVADA_OUTPUT, {LEVADA_I64}, {.tokens = 1}},
    {0},
};
static const levada_variant on_cpu = {sizeof on_cpu, .fire = add_pairs};
static const levada_actor_type adder = {sizeof adder, "adder", .ports = ports, .cpu = &on_cpu};

int main(void) {
  int64_t latest = 0;
  levada_graph *graph = NULL;
  levada_job *job = NULL;
  levada_error error;
  bool failed = levada_graph_create(1, &graph, &error) ||
                levada_graph_add(graph, "sum", &adder, NULL, &latest, &error) ||
                levada_graph_connect(graph, "sum.out", "sum.in", &error) ||
                levada_graph_prime(graph, "sum.out", (int64_t[]){1, 1}, 2, &error) ||
                levada_job_create(graph, NULL, &job, &error) || levada_job_run(job, 0, 48, &error);
  if (failed) fprintf(stderr, "%s\n", error.message);
  if (!failed) printf("The 50th Fibonacci number is %" PRId64 ".\n", latest);
  levada_job_destroy(job);
  levada_graph_destroy(graph);
  return failed;
}
