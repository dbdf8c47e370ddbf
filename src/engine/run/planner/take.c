#include "engine/run/planner/take.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/plan/stages.h"
#include "engine/run/job.h"
#include "engine/run/planner/stopwatch.h"
#include "engine/run/runtime.h"

#include <stdlib.h>

enum {
  LEAST_SAMPLES = 3,
  MOST_ITERATIONS = 4096, // In one sample.
  LONG_NS = 20000000,     // One sample fewer does for iterations this long,
  SLOW_NS = 150000000,    // and the first will do for these.
};

typedef struct stand {
  const take_request *request;
  levada_job *job;
  stopwatch watches[PROBLEM_MAX_ACTORS];
  const levada_variant *variants[PROBLEM_MAX_ACTORS];
  uint64_t timed;
} stand;

double take_token_bytes(const levada_actor *actor) {
  double bytes = 0;
  for (const graph_port *port = actor->ports; port < actor->ports + actor->port_count; port++)
    bytes += port->channel->writer->kind == LEVADA_VIEW ? 0 : (double)port->token_bytes;
  return bytes;
}

static levada_status create_job(stand *self, levada_graph *graph, size_t *out_culprit, levada_error *error) {
  const take_request *request = self->request;
  plan placed;
  levada_status status = plan_allocate(&placed, graph, error);
  placed.cores = request->team;
  placed.fixed = true;
  placed.flipped = request->flipped;
  for (size_t a = 0; status == LEVADA_OK && a < graph->actor_count; a++) {
    bool moved = request->moved & actor_bit(a), absent = request->absent & actor_bit(a);
    placed.actors[a] = (plan_actor){moved ? request->device : (device_address){0}, 0, 1};
    if (!moved && !absent && plan_may_share(graph->actors[a])) placed.actors[a].team = request->team;
    stopwatch_init(&self->watches[a], plan_variant(graph->actors[a], placed.actors[a].device), moved);
    self->variants[a] = absent ? &stand_in_variant : &self->watches[a].variant;
    if (!absent && (moved || !request->moved)) self->timed |= actor_bit(a);
  }
  job_extras extras = {.variants = self->variants, .unrecorded = true, .rehearsed = true, .culprit = GRAPH_NONE};
  if (status == LEVADA_OK) status = job_create_with(graph, &placed, &extras, &self->job, error);
  plan_deinit(&placed);
  *out_culprit = extras.culprit;
  return status;
}

static levada_status run_lap(stand *self, size_t mode, uint64_t iterations, uint64_t *out_ns, levada_error *error) {
  uint64_t begin_ns = clock_ns();
  TRY(levada_job_run(self->job, mode, iterations, error));
  *out_ns = clock_ns() - begin_ns;
  for (size_t a = 0; a < self->job->graph->actor_count; a++) stopwatch_lap(&self->watches[a]);
  return LEVADA_OK;
}

static levada_status time_mode(stand *self, size_t mode, uint64_t budget_ns, cost_row *costs, levada_error *error) {
  size_t actors = self->job->graph->actor_count;
  bool on_host = !self->request->moved;
  uint64_t lap_ns = 0, spent_ns = 0, iterations = 1;
  TRY(run_lap(self, mode, 1, &lap_ns, error));
  bool enough = on_host && lap_ns > SLOW_NS;
  for (size_t a = 0; on_host && !enough && a < actors; a++) stopwatch_read(&self->watches[a]);
  for (size_t laps = 1; !enough; laps++) {
    if (on_host)
      iterations = size_min(size_max(budget_ns / STOPWATCH_SAMPLES * iterations / (lap_ns + 1), 1), MOST_ITERATIONS);
    TRY(run_lap(self, mode, iterations, &lap_ns, error));
    spent_ns += lap_ns;
    size_t least = lap_ns > SLOW_NS ? 1 : lap_ns > LONG_NS ? LEAST_SAMPLES - 1 : LEAST_SAMPLES;
    enough = laps == STOPWATCH_SAMPLES || (laps >= least && (spent_ns >= budget_ns || !on_host));
  }
  for (size_t a = 0; a < actors; a++) {
    double firing_ns = stopwatch_read(&self->watches[a]);
    costs->firing_ns[mode][a] = self->timed & actor_bit(a) ? firing_ns : 0;
  }
  return LEVADA_OK;
}

// A stream is timed in whole batches. It may end at any point, so even the first, cold samples are kept.
static levada_status time_stream(stand *self, uint64_t budget_ns, cost_row *costs, levada_error *error) {
  size_t actors = self->job->graph->actor_count, batch = self->job->schedule.stream_batch, laps = 0;
  uint64_t lap_ns = 0, spent_ns = 0;
  for (size_t iterations = 1; !job_has_ended(self->job) && laps < STOPWATCH_SAMPLES;) {
    TRY(run_lap(self, 0, iterations, &lap_ns, error));
    spent_ns += lap_ns;
    if (iterations == batch || (lap_ns > LONG_NS && !self->request->moved)) {
      if (++laps >= (lap_ns > LONG_NS ? 1 : LEAST_SAMPLES) && spent_ns >= budget_ns) break;
      continue;
    }
    iterations = size_min(iterations * STAGES_PASS_GROWTH, batch);
    for (size_t a = 0; a < actors; a++) costs->firing_ns[0][a] = stopwatch_read(&self->watches[a]);
  }
  for (size_t a = 0; a < actors; a++) {
    double firing_ns = stopwatch_read(&self->watches[a]);
    if (firing_ns > 0) costs->firing_ns[0][a] = firing_ns;
    if (!(self->timed & actor_bit(a))) costs->firing_ns[0][a] = 0;
  }
  return LEVADA_OK;
}

static levada_status time_job(stand *self, take *out_take, levada_error *error) {
  const levada_graph *graph = self->job->graph;
  const outlook *expected = &self->request->brief->outlook;
  size_t last = 0;
  for (size_t mode = 0; mode < graph->modes; mode++) last = expected->iterations[mode] > 0 ? mode : last;
  bool streams = graph_streams(graph);
  if (streams) TRY(time_stream(self, self->request->budget_ns, &out_take->costs, error));
  for (size_t mode = 0; !streams && mode <= last; mode++) // The earlier ones only lead up to the last.
    if (expected->iterations[mode] > 0)
      TRY(time_mode(self, mode, self->request->budget_ns / (mode == last ? 1 : 8), &out_take->costs, error));
  for (size_t a = 0; a < graph->actor_count; a++) {
    out_take->token_bytes[a] = take_token_bytes(graph->actors[a]);
    const stopwatch *watch = &self->watches[a];
    out_take->unused[a] = watch->room_bytes ? 1 - (double)watch->used_bytes / (double)watch->room_bytes : 0;
    out_take->divisible |= self->job->instances[a].tiles ? actor_bit(a) : 0;
  }
  out_take->costs.team = self->request->team;
  out_take->costs.actors = self->timed;
  return LEVADA_OK;
}

levada_status take_run(const take_request *request, take *out_take, size_t *out_culprit, levada_error *error) {
  *out_take = (take){0};
  *out_culprit = GRAPH_NONE;
  job_scratch scratch;
  TRY(job_brief_scratch(request->brief, request->firing_share, request->token_share, &scratch, error));
  stand *self = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "a rehearsal");
  self->request = request;
  uint64_t begin_ns = clock_ns();
  levada_status status = create_job(self, scratch.graph, out_culprit, error);
  out_take->costs.startup_ns = (double)(clock_ns() - begin_ns);
  // An accelerator takes the same time whatever the data.
  if (status == LEVADA_OK && !request->moved) status = stopwatch_lead_in(self->watches, self->job, &scratch, error);
  if (status == LEVADA_OK) status = time_job(self, out_take, error);
  out_take->run_ns = (double)(clock_ns() - begin_ns) - out_take->costs.startup_ns;
  levada_job_destroy(self->job);
  free(self);
  return status;
}
