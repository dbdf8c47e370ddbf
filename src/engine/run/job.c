// Creating and destroying a job.
#include "engine/run/job.h"

#include "engine/base/error.h"
#include "engine/device/cpu/cpu.h"
#include "engine/plan/branches.h"
#include "engine/run/agenda.h"
#include "engine/run/channel.h"
#include "engine/run/cores.h"
#include "engine/run/instance.h"
#include "engine/run/planner/planned_job.h"
#include "engine/run/roam.h"
#include "engine/run/stage.h"
#include "engine/run/sweep.h"

#include <stdlib.h>
#include <string.h>

static levada_status find_queue(levada_job *job, size_t index, device_address address, size_t slot, queue **out_queue,
                                levada_error *error) {
  worker *owner = &job->workers[index];
  for (*out_queue = owner->queues; *out_queue; *out_queue = (*out_queue)->next)
    if (plan_same_device((*out_queue)->address, address) && (*out_queue)->slot == slot) return LEVADA_OK;
  TRY(queue_create(address, plan_features(&job->plan), index, slot, job->trace, out_queue, error));
  (*out_queue)->next = owner->queues;
  owner->queues = *out_queue;
  owner->branches |= slot > 0;
  return LEVADA_OK;
}

static levada_status init_worker(levada_job *job, size_t index, levada_error *error) {
  worker *self = &job->workers[index];
  self->job = job;
  size_t actors = 0;
  for (size_t a = 0; a < job->graph->actor_count; a++) actors += job->plan.actors[a].worker == index;
  self->units = calloc(actors + 1, sizeof *self->units);
  return self->units ? LEVADA_OK : fail_memory(error, "a worker");
}

static levada_status init_instance(levada_job *job, levada_actor *actor, size_t slot, levada_error *error) {
  instance *self = &job->instances[actor->id];
  const plan_actor *place = &job->plan.actors[actor->id];
  bool dynamic = actor_has(actor, LEVADA_DYNAMIC);
  job->dynamic |= dynamic;
  self->actor = actor;
  self->variant = plan_variant(actor, place->device);
  self->worker = &job->workers[place->worker];
  if (actor->roams && dynamic && plan_on_accelerator(&job->plan, actor)) {
    TRY(queue_create(place->device, plan_features(&job->plan), place->worker, slot, job->trace, &self->own_queue,
                     error));
    self->queue = self->own_queue;
  } else {
    TRY(find_queue(job, place->worker, place->device, slot, &self->queue, error));
  }
  self->most = cores_most(job, actor);
  self->granted = size_min(place->team, self->most);
  governor_init(&self->governor, self->granted, self->most);
  bool flushes = actor_has(actor, LEVADA_TEAM) && !actor_has(actor, LEVADA_DENORMALS);
  self->plain = !job->trace && (self->queue->accelerator || (self->most == 1 && !flushes && !actor->slices));
  self->ports = calloc(actor->port_count + 1, sizeof *self->ports);
  // Written at every call, so no other worker's data may share its cache lines.
  size_t span_bytes = round_up(actor->port_count * sizeof *self->spans + 1, CACHE_LINE);
  if (dynamic) self->spans = aligned_alloc(CACHE_LINE, span_bytes);
  if (!self->ports || (dynamic && !self->spans)) return fail_memory(error, "an actor's ports");
  if (dynamic) memset(self->spans, 0, span_bytes);
  for (size_t p = 0; p < actor->port_count; p++)
    self->ports[p] = (endpoint){&actor->ports[p], &job->channels[actor->ports[p].channel->id]};
  actor->instance = self;
  return LEVADA_OK;
}

static levada_status init_instances(levada_job *job, levada_error *error) {
  const levada_graph *graph = job->graph;
  size_t *slots = calloc(graph->actor_count + 1, sizeof *slots);
  if (!slots) return fail_memory(error, "a job");
  levada_status status = branches_deal_queues(graph, &job->plan, job->schedule.stage_of, slots, error);
  for (size_t a = 0; status == LEVADA_OK && a < graph->actor_count; a++)
    status = init_instance(job, graph->actors[a], slots[a], error);
  free(slots);
  return status;
}

static levada_status create_channels(levada_job *job, levada_error *error) {
  for (size_t a = 0; a < job->graph->actor_count; a++)
    if (job->schedule.arena_bytes[a])
      TRY(levada_buffer_create(job->instances[a].queue->device, job->schedule.arena_bytes[a], &job->arenas[a], error));
  for (channel *pipe = job->channels; pipe < job->channels + job->graph->channel_count; pipe++) {
    levada_error cause = {0};
    levada_status status = channel_init(pipe, job, &cause);
    if (status == LEVADA_OK) status = channel_prime(pipe, &cause);
    if (status != LEVADA_OK)
      return levada_fail(error, status, "channel '%s': %s", pipe->graph->writer->name, cause.message);
  }
  return LEVADA_OK;
}

// A worker takes its turns in the order of the graph.
static levada_status create_units(levada_job *job, levada_error *error) {
  for (size_t a = 0; a < job->graph->actor_count; a++) {
    worker *owner = job->instances[a].worker;
    size_t index = job->schedule.stage_of[a];
    if (job->instances[a].floats) continue;
    if (index == GRAPH_NONE) {
      owner->units[owner->unit_count++].dynamic = &job->instances[a];
    } else if (!job->stages[index]) {
      TRY(stage_create(job, index, &job->stages[index], error));
      owner->units[owner->unit_count++].stage = job->stages[index];
    }
  }
  return LEVADA_OK;
}

static levada_status allocate_parts(levada_job *job, levada_error *error) {
  const levada_graph *graph = job->graph;
  size_t workers = 1;
  for (size_t a = 0; a < graph->actor_count; a++) workers = size_max(workers, job->plan.actors[a].worker + 1);
  job->workers = calloc(workers, sizeof *job->workers);
  job->instances = aligned_alloc(CACHE_LINE, graph->actor_count * sizeof *job->instances);
  job->channels = calloc(graph->channel_count + 1, sizeof *job->channels);
  job->arenas = calloc(graph->actor_count + 1, sizeof(levada_buffer *));
  job->stages = calloc(job->schedule.stage_count + 1, sizeof(stage *));
  job->frontiers = aligned_alloc(CACHE_LINE, (job->schedule.region_count + 1) * sizeof *job->frontiers);
  if (!job->workers || !job->instances || !job->channels || !job->arenas || !job->stages || !job->frontiers)
    return fail_memory(error, "a job");
  memset(job->instances, 0, graph->actor_count * sizeof *job->instances);
  job->worker_count = workers;
  for (size_t c = 0; c < graph->channel_count; c++)
    job->channels[c] = (channel){graph->channels[c], job->schedule.channels[c].storage};
  return LEVADA_OK;
}

static levada_status check_requested(const levada_job *job, levada_error *error) {
  for (size_t a = 0; a < job->graph->actor_count; a++)
    if (plan_same_device(job->plan.actors[a].device, job->plan.requested)) return LEVADA_OK;
  levada_device *device = NULL;
  TRY(device_open(job->plan.requested, &device, error));
  device_close(device);
  return LEVADA_OK;
}

static levada_status create_states(levada_job *job, job_extras *extras, levada_error *error) {
  for (size_t a = 0; a < job->graph->actor_count; a++) {
    if (extras->variants && extras->variants[a]) job->instances[a].variant = extras->variants[a];
    extras->culprit = a;
    TRY(instance_create_state(&job->instances[a], error));
  }
  extras->culprit = GRAPH_NONE;
  return LEVADA_OK;
}

static levada_status build(levada_job *job, job_extras *extras, levada_error *error) {
  const levada_graph *graph = job->graph;
  TRY(plan_check(&job->plan, graph, error));
  schedule built;
  levada_status status = schedule_init(&built, graph, &job->plan, error);
  job->schedule = built;
  TRY(status);
  TRY(schedule_check_memory(&job->schedule, cpu_memory_bytes(), error));
  if (extras->trace_path) TRY(trace_create(extras->trace_path, TRACE_MAX_EVENTS, &job->trace, error));
  TRY(check_requested(job, error));
  TRY(allocate_parts(job, error));
  for (size_t w = 0; w < job->worker_count; w++) TRY(init_worker(job, w, error));
  TRY(cores_create(job, error));
  TRY(init_instances(job, error));
  TRY(agenda_create(job, error));
  TRY(create_states(job, extras, error));
  TRY(sweep_finish_queues(job, error));
  TRY(create_channels(job, error));
  TRY(create_units(job, error));
  schedule_drop_passes(&job->schedule);
  return crew_create(job->worker_count, sweep_worker, cores_leisure(job), job, &job->crew, error);
}

levada_status job_check_graph(const levada_graph *graph, levada_error *error) {
  TRY(graph_check(graph, error));
  return graph->in_use ? levada_fail(error, LEVADA_INVALID, "the graph already has a job") : LEVADA_OK;
}

levada_status job_create_with(levada_graph *graph, plan *placed, job_extras *extras, levada_job **out_job,
                              levada_error *error) {
  *out_job = NULL;
  extras->culprit = GRAPH_NONE;
  levada_status status = job_check_graph(graph, error);
  levada_job *job = status == LEVADA_OK ? calloc(1, sizeof *job) : NULL;
  if (!job) {
    plan_deinit(placed);
    return status == LEVADA_OK ? fail_memory(error, "a job") : status;
  }
  job->graph = graph;
  job->plan = *placed;
  *placed = (plan){0};
  graph->in_use = true;
  job->unrecorded = extras->unrecorded || extras->trace_path; // A trace times each call, which a recording would hide.
  job->rehearsed = extras->rehearsed;
  status = build(job, extras, error);
  if (status == LEVADA_OK)
    *out_job = job;
  else
    levada_job_destroy(job);
  return status;
}

levada_status job_create_planned(levada_graph *graph, plan *placed, const char *trace_path, levada_job **out_job,
                                 levada_error *error) {
  return job_create_with(graph, placed, &(job_extras){trace_path}, out_job, error);
}

static void deinit_instance(instance *self) {
  if (self->created && self->variant->destroy) self->variant->destroy(self->state);
  if (self->actor) self->actor->instance = NULL;
  queue_destroy(self->own_queue);
  free(self->ports);
  free(self->spans);
}

static void deinit_worker(worker *self) {
  while (self->queues) {
    queue *lane = self->queues;
    self->queues = lane->next;
    queue_destroy(lane);
  }
  free(self->units);
}

void levada_job_destroy(levada_job *job) {
  if (!job) return;
  crew_destroy(job->crew);
  roam_finish(job->roam);
  cores_destroy(job->cores);
  agenda_destroy(job->agenda);
  if (job->worker_count) {
    sweep_finish_queues(job, NULL);
    for (size_t s = 0; s < job->schedule.stage_count; s++) stage_destroy(job->stages[s]);
    for (size_t c = 0; c < job->graph->channel_count; c++) channel_deinit(&job->channels[c]);
    roam_destroy(job->roam);
    for (size_t a = job->graph->actor_count; a--;) {
      deinit_instance(&job->instances[a]);
      levada_buffer_destroy(job->arenas[a]);
    }
    for (size_t w = 0; w < job->worker_count; w++) deinit_worker(&job->workers[w]);
  }
  trace_destroy(job->trace);
  schedule_deinit(&job->schedule);
  plan_deinit(&job->plan);
  job->graph->in_use = false;
  job_account_destroy(job->account, job->interrupted);
  if (job->joined) levada_graph_destroy(job->graph);
  free(job->workers);
  free(job->instances);
  free(job->channels);
  free(job->arenas);
  free(job->stages);
  free(job->frontiers);
  free(job);
}

levada_status levada_job_finish(levada_job *job, levada_error *error) {
  return job->trace ? trace_commit(job->trace, error) : LEVADA_OK;
}

bool levada_job_placement(const levada_job *job, size_t index, const char **out_actor, const char **out_device) {
  if (index >= job->graph->actor_count) return false;
  *out_actor = job->graph->actors[index]->name;
  *out_device = device_describe(job->instances[index].queue->device)->id;
  return true;
}

void *job_actor_state(const levada_job *job, const char *actor) {
  levada_actor *found = NULL;
  return graph_find(job->graph, actor, &found, NULL) == LEVADA_OK ? found->instance->state : NULL;
}

const device_info *job_actor_device(const levada_job *job, size_t actor) {
  return device_describe(levada_actor_device(job->graph->actors[actor]));
}

bool job_has_failed(const levada_job *job) { return job->failed; }

bool job_actor_rehearsed(const levada_actor *actor) { return actor->instance->worker->job->rehearsed; }

size_t job_actor_waiting(const levada_actor *actor, size_t port) {
  return channel_waiting(actor->instance->ports[port].channel, actor->ports[port].reader);
}

bool job_actor_halting(const levada_actor *actor) {
  const levada_job *job = actor->instance->worker->job;
  return job_stopping(job) ||
         (job->crew && job->worker_count > 1 && crew_halted(job->crew) && !roam_is_pausing(job->roam));
}

void job_actor_stop(const levada_actor *actor) { levada_job_stop(actor->instance->worker->job); }

bool job_has_ended(const levada_job *job) {
  for (size_t a = 0; a < job->graph->actor_count; a++)
    if (instance_finished(&job->instances[a])) return true;
  return false;
}
