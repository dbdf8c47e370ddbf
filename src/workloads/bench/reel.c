#include "workloads/bench/reel.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/run/job.h"
#include "engine/run/planner/stopwatch.h"
#include "workloads/flow/flow.h"
#include "workloads/flow/ports.h"

#include <stdlib.h>
#include <string.h>

enum { IN, OUT };
enum { FEED, TRANSFORM, CHECK, ACTORS };
// A ring of so many chunks is whole pages, so each chunk comes round to the same place and is put there only once.
enum { SLOTS = 512 };
enum { LAPS = 5, LAP_NS = 40000000, MOST_CHUNKS_A_LAP = 1 << 16 };

typedef struct track {
  levada_chunk *chunks[SLOTS];
  size_t room, kept;
  uint64_t position;
  double mean_bytes;
  bool lasting;  // For the input: the ring keeps it.
  bool thorough; // For the output: its bytes are compared, and not only its sizes.
} track;

struct reel {
  const convert_task *task;
  track tracks[2];
  double input_bytes; // Behind one chunk.
};

static levada_status describe(levada_actor *actor, levada_error *error) {
  (void)error;
  port_set_room(actor, 0, ((const track *)actor->context)->room);
  return LEVADA_OK;
}

static levada_outcome keep(levada_firing *firing) {
  track *self = firing->state;
  for (size_t i = 0; i < firing->count; i++, self->position++) {
    const levada_chunk *chunk = port_chunk(firing, 0, i);
    if (self->kept == SLOTS) continue;
    levada_chunk *copy = self->chunks[self->kept++] = malloc(sizeof *chunk + chunk->size_bytes);
    if (!copy) return fail_memory(firing->error, "chunks"), LEVADA_ERROR;
    memcpy(copy, chunk, sizeof *chunk + chunk->size_bytes);
  }
  return LEVADA_FIRED;
}

static const levada_chunk *next_chunk(track *self) { return self->chunks[self->position++ % SLOTS % self->kept]; }

static levada_outcome feed(levada_firing *firing) {
  track *self = firing->state;
  for (size_t i = 0; i < firing->count; i++) {
    const levada_chunk *chunk = next_chunk(self);
    if (self->lasting && self->position > SLOTS) continue;
    memcpy(port_chunk(firing, 0, i), chunk, sizeof *chunk + chunk->size_bytes);
  }
  return LEVADA_FIRED;
}

static levada_outcome compare(levada_firing *firing) {
  track *self = firing->state;
  for (size_t i = 0; i < firing->count; i++) {
    const levada_chunk *expected = next_chunk(self);
    levada_chunk *found = port_chunk(firing, 0, i);
    if (memcmp(found, expected, sizeof *found + (self->thorough ? expected->size_bytes : 0)) == 0) continue;
    levada_fail(firing->error, LEVADA_FAILED, "a chunk differs from the CPU's");
    return LEVADA_ERROR;
  }
  return LEVADA_FIRED;
}

#define TRACK_TYPE(name, ports)                                                                                        \
  static const levada_variant name##_variant = {sizeof(levada_variant), name};                                         \
  static const levada_actor_type name##_type = {                                                                       \
      sizeof(levada_actor_type), #name, NULL, ports, NULL, LEVADA_STATEFUL, &name##_variant, .describe = describe}
TRACK_TYPE(keep, flow_writer_ports);
TRACK_TYPE(feed, flow_reader_ports);
TRACK_TYPE(compare, flow_writer_ports);

static levada_status add_end(levada_flow *flow, const char *name, const levada_actor_type *type, track *kept,
                             const graph_port *source, levada_error *error) {
  kept->room = port_room(source);
  TRY(levada_graph_add(flow->graph, name, type, NULL, kept, error));
  return levada_graph_connect(flow->graph, source->name, flow->graph->actors[flow->graph->actor_count - 1]->ports->name,
                              error);
}

static levada_status add_transform(const reel *self, levada_flow *flow, levada_error *error) {
  const char *source = flow->graph->actors[FEED]->ports->name;
  TRY(flow_add(flow, "transform", &self->task->transform->type, NULL, source, error));
  return levada_graph_connect(flow->graph, source, "transform.in", error);
}

static levada_status record(reel *self, levada_flow *flow, const levada_settings *settings, levada_job **job,
                            levada_error *error) {
  TRY(flow_add(flow, "read", &self->task->reader->type, settings, NULL, error));
  TRY(add_transform(self, flow, error));
  levada_actor *const *actors = flow->graph->actors;
  const graph_port *ports[] = {actors[FEED]->ports, &actors[TRANSFORM]->ports[OUT]};
  TRY(add_end(flow, "before", &keep_type, &self->tracks[IN], ports[IN], error));
  TRY(add_end(flow, "after", &keep_type, &self->tracks[OUT], ports[OUT], error));
  TRY(levada_job_create(flow->graph, NULL, job, error));
  TRY(levada_job_run(*job, 0, LEVADA_UNTIL_END, error));
  return self->tracks[IN].kept ? LEVADA_OK : levada_fail(error, LEVADA_FAILED, "the sample is empty");
}

levada_status reel_create(const convert_task *task, const char *path, uint64_t size_bytes, reel **out_reel,
                          levada_error *error) {
  reel *self = *out_reel = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "chunks");
  self->task = task;
  levada_flow *flow = NULL;
  levada_settings *settings = NULL;
  levada_job *job = NULL;
  levada_status status = flow_create(&flow, error);
  if (status == LEVADA_OK) status = levada_settings_create(&settings, error);
  if (status == LEVADA_OK) status = levada_settings_set(settings, "path", path, error);
  if (status == LEVADA_OK) status = record(self, flow, settings, &job, error);
  levada_job_destroy(job);
  levada_flow_destroy(flow);
  levada_settings_destroy(settings);
  TRY(status);
  self->input_bytes = (double)size_bytes / (double)self->tracks[IN].position;
  for (track *each = self->tracks; each <= &self->tracks[OUT]; each++)
    for (size_t slot = 0; slot < SLOTS; slot++)
      each->mean_bytes += (double)each->chunks[slot % each->kept]->size_bytes / SLOTS;
  return LEVADA_OK;
}

void reel_destroy(reel *self) {
  for (size_t slot = 0; self && slot < SLOTS; slot++) {
    free(self->tracks[IN].chunks[slot]);
    free(self->tracks[OUT].chunks[slot]);
  }
  free(self);
}

// An accelerator gets a worker of its own, and so a ring on each side. With `watch`, its firings are timed.
static levada_status create_job(reel *self, levada_graph *graph, const levada_settings *options, stopwatch *watch,
                                levada_job **out_job, levada_error *error) {
  plan placed;
  levada_status status = plan_init(&placed, graph, options, cpu_cores(), error);
  if (status != LEVADA_OK) {
    plan_deinit(&placed);
    return status;
  }
  const levada_actor *transform = graph->actors[TRANSFORM];
  bool away = self->tracks[IN].lasting = plan_on_accelerator(&placed, transform);
  for (size_t a = 0; a < ACTORS; a++) placed.actors[a].worker = away && a == TRANSFORM;
  placed.ring_tokens[0] = SLOTS;
  plan_share_cores(&placed, graph);
  self->tracks[IN].position = self->tracks[OUT].position = 0;
  if (watch) stopwatch_init(watch, plan_variant(transform, placed.actors[TRANSFORM].device), away);
  const levada_variant *variants[ACTORS] = {[TRANSFORM] = watch ? &watch->variant : NULL};
  return job_create_with(graph, &placed, &(job_extras){.variants = variants, .unrecorded = watch}, out_job, error);
}

// The other formats' chunks have padding, which may differ.
static levada_status run_checked(reel *self, levada_job *job, uint64_t *out_ns, levada_error *error) {
  self->tracks[OUT].thorough = strcmp(self->task->transform->gives, FLOW_BYTES) == 0;
  uint64_t begin_ns = clock_ns();
  levada_status status = levada_job_run(job, 0, SLOTS, error);
  *out_ns = clock_ns() - begin_ns;
  self->tracks[OUT].thorough = false;
  return status;
}

// Gives the median time of a chunk.
static levada_status time_laps(reel *self, levada_job *job, stopwatch *watch, double *out_ns, levada_error *error) {
  uint64_t lap_ns = 0, chunks = SLOTS;
  double samples[LAPS];
  TRY(run_checked(self, job, &lap_ns, error));
  if (watch) stopwatch_lap(watch), stopwatch_read(watch);
  size_t laps = lap_ns > (uint64_t)LAPS * LAP_NS ? 1 : LAPS;
  for (size_t lap = 0; lap < laps; lap++) {
    if (!watch) chunks = SLOTS * size_min(size_max(chunks * LAP_NS / lap_ns / SLOTS, 1), MOST_CHUNKS_A_LAP / SLOTS);
    uint64_t begin_ns = clock_ns();
    TRY(levada_job_run(job, 0, chunks, error));
    lap_ns = clock_ns() - begin_ns + 1;
    samples[lap] = (double)lap_ns / (double)chunks;
    if (watch) stopwatch_lap(watch);
  }
  *out_ns = watch ? stopwatch_read(watch) : median_of(samples, laps);
  return watch ? LEVADA_OK : run_checked(self, job, &lap_ns, error);
}

static levada_status time_job(reel *self, levada_graph *graph, const levada_settings *options, stopwatch *watch,
                              double *out_ns, levada_error *error) {
  levada_job *job = NULL;
  levada_status status = create_job(self, graph, options, watch, &job, error);
  if (status == LEVADA_OK) status = time_laps(self, job, watch, out_ns, error);
  levada_job_destroy(job);
  return status;
}

static levada_status time_flow(reel *self, levada_flow *flow, const levada_settings *options, reel_rates *out_rates,
                               levada_error *error) {
  TRY(levada_graph_add(flow->graph, "feed", &feed_type, NULL, &self->tracks[IN], error));
  TRY(add_transform(self, flow, error));
  TRY(add_end(flow, "check", &compare_type, &self->tracks[OUT], &flow->graph->actors[TRANSFORM]->ports[OUT], error));
  stopwatch watch;
  double chunk_ns = 0;
  TRY(time_job(self, flow->graph, options, &watch, &chunk_ns, error));
  *out_rates = (reel_rates){1e9 * self->input_bytes / chunk_ns};
  if (!self->tracks[IN].lasting) return LEVADA_OK;
  TRY(time_job(self, flow->graph, options, NULL, &chunk_ns, error));
  out_rates->through = 1e9 * self->input_bytes / chunk_ns;
  out_rates->up = 1e9 * self->tracks[IN].mean_bytes / chunk_ns;
  out_rates->down = 1e9 * self->tracks[OUT].mean_bytes / chunk_ns;
  return LEVADA_OK;
}

levada_status reel_time(reel *self, const levada_settings *options, reel_rates *out_rates, levada_error *error) {
  levada_flow *flow = NULL;
  TRY(flow_create(&flow, error));
  levada_status status = time_flow(self, flow, options, out_rates, error);
  levada_flow_destroy(flow);
  return status;
}
