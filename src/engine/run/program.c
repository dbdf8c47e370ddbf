#include "engine/run/program.h"

#include "engine/base/error.h"
#include "engine/graph/rates.h"
#include "engine/run/channel.h"
#include "engine/run/crossing.h"

#include <stdlib.h>
#include <string.h>

typedef struct assembler {
  program *code;
  levada_job *job;
  worker *owner;
  size_t mode, capacity;
  levada_firing *firing; // The next that is free.
  levada_span *span;
  queue *open;  // The accelerator that the latest operations went to,
  site **holds; // and the mapped sites that they use.
  size_t hold_count, hold_capacity;
  bool failed;
} assembler;

static void append(assembler *a, op next) {
  program *code = a->code;
  if (!a->failed && code->op_count == a->capacity) {
    a->capacity = a->capacity + a->capacity / 2 + 16;
    op *ops = realloc(code->ops, a->capacity * sizeof *ops);
    if (ops) code->ops = ops;
    a->failed = !ops;
  }
  if (!a->failed) code->ops[code->op_count++] = next;
}

static void close_segment(assembler *a) {
  if (a->hold_count) append(a, (op){OP_MARK, a->open});
  for (size_t i = 0; i < a->hold_count; i++) append(a, (op){OP_HOLD, .site = a->holds[i]});
  a->hold_count = 0;
  a->open = NULL;
}

// What follows is work for `lane`, or for the host if that is null.
static void turn_to(assembler *a, queue *lane) {
  if (a->open != lane) close_segment(a);
  a->open = lane;
}

// The next operation uses `place`.
static void touch(assembler *a, site *place) {
  if (!place->queue || !place->host) return;
  if (!a->open) {
    append(a, (op){OP_AWAIT, .site = place});
    return;
  }
  for (size_t i = 0; i < a->hold_count; i++)
    if (a->holds[i] == place) return;
  if (a->hold_count == a->hold_capacity) {
    site **holds = realloc(a->holds, (2 * a->hold_capacity + 8) * sizeof(site *));
    a->failed |= !holds;
    if (!holds) return;
    a->holds = holds;
    a->hold_capacity = 2 * a->hold_capacity + 8;
  }
  a->holds[a->hold_count++] = place;
}

static void add_copy(assembler *a, const channel *pipe, site *to, size_t to_offset, site *from, size_t from_offset,
                     size_t size_bytes) {
  // Tokens move within a mapped site on its device, so that the host need not wait in the middle of a segment.
  bool stays = to == from && to->queue && to->queue == a->open && device_describe(to->queue->device)->reach;
  bool on_host = to->host && from->host && !stays;
  queue *lane = on_host || !from->queue ? NULL : to->queue; // Only the host copies from or to ordinary memory.
  turn_to(a, lane);
  touch(a, from);
  if (to != from) touch(a, to);
  append(a, (op){OP_COPY, lane, .channel = pipe, .to = to, .from = from, .to_offset = to_offset,
                 .from_offset = from_offset, .size_bytes = size_bytes});
}

static void add_move(assembler *a, const pass_step *step) {
  const channel *pipe = &a->job->channels[step->channel];
  for (site *place = pipe->sites; place < pipe->sites + pipe->site_count; place++)
    if (place->read) add_copy(a, pipe, place, step->to, place, step->from, step->size_bytes);
}

static void add_deliveries(assembler *a, channel *pipe, size_t offset, size_t size_bytes) {
  if (!size_bytes || pipe->storage == STORAGE_ALIAS || !pipe->graph->reader_count) return;
  if (pipe->graph->writer->kind == LEVADA_VIEW) add_copy(a, pipe, pipe->sites, offset, &pipe->view, 0, size_bytes);
  for (site *place = pipe->sites + 1; place < pipe->sites + pipe->site_count; place++)
    add_copy(a, pipe, place, offset, place->source, offset, size_bytes);
}

static levada_span make_span(const instance *self, const endpoint *point, size_t offset, size_t count) {
  levada_span span = {.count = count, .memory = {point->crossing ? point->crossing->window : NULL, 0}};
  const site *place = point->site;
  if (point->port->kind == LEVADA_VIEW) {
    place = &point->channel->view;
    offset = 0;
  }
  if (!place) return span;
  span.memory = site_memory(place, offset);
  if (!self->queue->accelerator && place->host) span.data = place->host + offset;
  return span;
}

static op make_call(assembler *a, instance *self, const pass_step *step, const size_t *offsets) {
  levada_firing *firing = a->firing++;
  *firing = (levada_firing){.actor = self->actor,
                            .state = self->state,
                            .ports = a->span,
                            .count = step->count,
                            .index = step->first % a->job->schedule.firings[a->mode][step->actor],
                            .mode = a->mode,
                            .slices = 1,
                            .error = &a->owner->error};
  for (size_t p = 0; p < self->actor->port_count; p++)
    *a->span++ =
        make_span(self, &self->ports[p], offsets[p], rate_shown(self->ports[p].port->rates[a->mode], step->count));
  return (op){self->plain ? OP_CALL : OP_FIRE,
              self->queue->accelerator ? self->queue : NULL,
              .fire = self->variant->fire,
              .firing = firing,
              .instance = self,
              .first = step->first};
}

bool program_in_place(const instance *self) {
  for (size_t p = 0; p < self->actor->port_count; p++)
    if (crossing_in_place(self->ports[p].crossing)) return true;
  return false;
}

static void add_call(assembler *a, const pass_step *step, const size_t *offsets, size_t earlier_firings) {
  instance *self = &a->job->instances[step->actor];
  const endpoint *end = self->ports + self->actor->port_count;
  op call = make_call(a, self, step, offsets);
  call.first += earlier_firings;
  op ring_op = call;
  ring_op.queue = NULL;
  // Within a period an accelerator's window stays as it is, so such calls can be recorded together.
  bool acquires = false, releases = false;
  for (const endpoint *point = self->ports; point < end; point++) {
    levada_rate rate = point->port->rates[a->mode];
    if (!point->ring || !rate_shown(rate, 1)) continue;
    bool moves = rate_moved(rate, step->first, step->count);
    acquires |= !call.queue || crossing_in_place(point->crossing) ||
                (point->port->input ? step->first % rate.period == 0 : moves);
    releases |= moves;
    a->code->crosses |= moves && call.queue;
  }
  if (acquires) {
    turn_to(a, NULL);
    ring_op.kind = OP_ACQUIRE;
    append(a, ring_op);
  }
  turn_to(a, call.queue);
  for (const endpoint *point = self->ports; point < end; point++)
    if (point->site && point->port->kind != LEVADA_VIEW && rate_shown(point->port->rates[a->mode], 1))
      touch(a, point->site);
  append(a, call);
  if (releases) {
    turn_to(a, NULL);
    ring_op.kind = OP_RELEASE;
    append(a, ring_op);
  }
  for (const endpoint *point = self->ports; point < end; point++)
    if (point->site && !point->port->input)
      add_deliveries(a, point->channel, offsets[point - self->ports],
                     rate_moved(point->port->rates[a->mode], step->first, step->count) * point->port->token_bytes);
}

levada_status program_init(program *out_program, worker *owner, size_t mode, const pass *steps, size_t repeats,
                           levada_error *error) {
  levada_job *job = owner->job;
  const pass_step *end = steps->steps + steps->step_count;
  size_t spans = 0;
  for (const pass_step *step = steps->steps; step < end; step++)
    if (step->actor != GRAPH_NONE) spans += job->graph->actors[step->actor]->port_count;
  *out_program = (program){.iterations = steps->iterations * repeats,
                           .firings = calloc(steps->step_count * repeats + 1, sizeof(levada_firing)),
                           .spans = calloc(spans * repeats + 1, sizeof(levada_span))};
  if (!out_program->firings || !out_program->spans) return fail_memory(error, "a stage's program");
  assembler a = {out_program, job, owner, mode, .firing = out_program->firings, .span = out_program->spans};
  for (size_t repeat = 0; repeat < repeats; repeat++)
    for (const pass_step *step = steps->steps; step < end; step++) {
      if (step->actor == GRAPH_NONE)
        add_move(&a, step);
      else
        add_call(&a, step, steps->offsets + step->offsets,
                 repeat * steps->iterations * job->schedule.firings[mode][step->actor]);
    }
  close_segment(&a);
  free(a.holds);
  for (size_t i = 0; i < out_program->op_count; i++) out_program->awaits |= out_program->ops[i].kind == OP_AWAIT;
  out_program->awaits |= out_program->crosses && out_program->iterations == 1; // Few can be in flight.
  return a.failed ? fail_memory(error, "a stage's program") : LEVADA_OK;
}

void program_deinit(program *code) {
  for (size_t i = 0; i < code->op_count; i++)
    if (code->ops[i].kind == OP_REPLAY) device_recording_destroy(code->ops[i].recording);
  free(code->ops);
  free(code->firings);
  free(code->spans);
  *code = (program){0};
}

static levada_status copy_with_device(const op *copy, levada_error *error) {
  levada_memory to = site_memory(copy->to, copy->to_offset), from = site_memory(copy->from, copy->from_offset);
  if (copy->queue) return device_copy(copy->queue->device, to, from, copy->size_bytes, error);
  return copy->to->host ? levada_memory_read(copy->to->host + copy->to_offset, from, copy->size_bytes, error)
                        : levada_memory_write(to, copy->from->host + copy->from_offset, copy->size_bytes, error);
}

levada_status program_copy(const op *copy, worker *owner) {
  if (!copy->queue && copy->to->host && copy->from->host) {
    memmove(copy->to->host + copy->to_offset, copy->from->host + copy->from_offset, copy->size_bytes);
    return LEVADA_OK;
  }
  queue *lane = copy->to->queue ? copy->to->queue : copy->from->queue;
  TRY(queue_time_begin(lane, &owner->error));
  TRY(copy_with_device(copy, &owner->error));
  size_t track = copy->to->host || copy->from->host ? lane->link_track : lane->track;
  return queue_time_end(lane, track, copy->channel->graph->writer->name, 0, &owner->error);
}
