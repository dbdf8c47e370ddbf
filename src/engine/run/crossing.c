#include "engine/run/crossing.h"

#include "engine/base/error.h"
#include "engine/run/endpoint.h"
#include "engine/run/flight.h"

#include <stdlib.h>

enum { LANDING_THREADS = 256, SAMPLED_CHUNKS = 16 };

extern const char embedded_landing_cl[];

static transfer choose_scheme(const crossing *self) {
  const graph_port *port = self->point->port;
  transfer wanted = self->owner->worker->job->plan.transfers[port->channel->id];
  if (wanted == TRANSFER_COPY || !port->channel->reader_count) return TRANSFER_COPY;
  const levada_device *device = self->owner->queue->device;
  bool possible = port->kind == LEVADA_VIEW ||
                  (device_uses(device, FEATURE_SHARED_MEMORY) && device_describe(device)->reach == REACH_ADOPTED);
  return wanted == TRANSFER_SHARED && possible ? TRANSFER_SHARED : TRANSFER_PINNED;
}

static levada_status adopt_ring(crossing *self, levada_error *error) {
  const queue *lane = self->owner->queue;
  for (const crossing *other = self->next; other && !self->pages; other = other->next)
    if (plan_same_device(other->owner->queue->address, lane->address)) self->pages = other->pages;
  if (self->pages) return LEVADA_OK;
  self->owns_pages = true;
  return device_adopt(lane->device, self->point->ring->data, 2 * self->point->ring->size_bytes, &self->pages, error);
}

static bool feeds_own_stage(const crossing *self) {
  const graph_port *port = self->point->port;
  const size_t *stage_of = self->owner->worker->job->schedule.stage_of;
  size_t own = stage_of[port->actor->id];
  for (size_t r = 0; !port->input && own != GRAPH_NONE && r < port->channel->reader_count; r++)
    if (stage_of[port->channel->readers[r]->actor->id] == own) return true;
  return false;
}

// Only the device knows how full its chunks are.
static levada_status create_lander(crossing *self, levada_error *error) {
  const graph_port *port = self->point->port;
  const device_info *info = device_describe(self->owner->queue->device);
  if (port->input || port->kind != LEVADA_CHUNK || info->reach != REACH_ADOPTED) return LEVADA_OK;
  if (!device_uses(self->owner->queue->device, FEATURE_SHARED_MEMORY)) return LEVADA_OK;
  TRY(levada_program_create(self->owner->queue->device, (const char *[]){embedded_landing_cl, NULL}, &self->program,
                            error));
  return levada_program_kernel(self->program, "land", &self->lander, error);
}

levada_status crossing_create(endpoint *point, levada_error *error) {
  crossing *self = point->crossing = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "its transfers");
  *self = (crossing){point, point->port->actor->instance, .next = point->channel->crossings};
  point->channel->crossings = self;
  self->scheme = choose_scheme(self);
  self->awaited = feeds_own_stage(self);
  queue *lane = self->owner->queue;
  size_t size_bytes = point->ring->size_bytes;
  if (self->scheme != TRANSFER_COPY) TRY(adopt_ring(self, error));
  if (self->scheme != TRANSFER_SHARED && point->port->kind != LEVADA_VIEW)
    TRY(levada_buffer_create(lane->device, size_bytes, &self->window, error));
  if (self->scheme != TRANSFER_PINNED || size_bytes < PLAN_SIDE_BYTES || !device_uses(lane->device, FEATURE_QUEUES))
    return LEVADA_OK;
  TRY(queue_open_side(lane, point->port->input, error));
  TRY(create_lander(self, error));
  return levada_buffer_create(lane->device, size_bytes, &self->dock, error);
}

void crossings_destroy(crossing *first) {
  while (first) {
    crossing *self = first;
    first = self->next;
    if (self->owns_pages) levada_buffer_destroy(self->pages);
    levada_buffer_destroy(self->window);
    levada_buffer_destroy(self->dock);
    levada_program_destroy(self->program);
    free(self);
  }
}

void crossings_forget(crossing *first) {
  for (crossing *self = first; self; self = self->next) self->docked_position = self->shown_count = 0;
}

// Where the token `ahead` of the actor's next one lies in the ring.
static size_t offset_of(const crossing *self, size_t ahead) {
  const endpoint *point = self->point;
  return (point->end->offset_bytes + (point->in_flight + ahead) * point->ring->token_bytes) % point->ring->size_bytes;
}

// Copies tokens, towards the device for an input. `outer` is the side nearer the host; null is the ring itself.
// A range in the dock wraps.
static levada_status copy_bytes(const crossing *self, queue *lane, levada_memory outer, levada_memory inner,
                                size_t size_bytes) {
  const ring *fifo = self->point->ring;
  levada_error *error = &self->owner->worker->error;
  bool input = self->point->port->input;
  if (!outer.buffer) {
    char *host = fifo->data + outer.offset_bytes;
    return input ? levada_memory_write(inner, host, size_bytes, error)
                 : levada_memory_read(host, inner, size_bytes, error);
  }
  size_t piece = size_bytes;
  if (outer.buffer == self->dock || inner.buffer == self->dock)
    piece = size_min(piece, fifo->size_bytes - outer.offset_bytes);
  TRY(device_copy(lane->device, input ? inner : outer, input ? outer : inner, piece, error));
  if (piece == size_bytes) return LEVADA_OK;
  outer.offset_bytes = 0;
  inner.offset_bytes = inner.buffer == self->dock ? 0 : inner.offset_bytes + piece;
  return device_copy(lane->device, input ? inner : outer, input ? outer : inner, size_bytes - piece, error);
}

static levada_status copy_tokens(const crossing *self, queue *lane, levada_memory outer, levada_memory inner,
                                 size_t count) {
  return copy_bytes(self, lane, outer, inner, count * self->point->ring->token_bytes);
}

// As copy_tokens, for the first `width_bytes` of each.
static levada_status copy_starts(const crossing *self, queue *lane, levada_memory outer, levada_memory inner,
                                 size_t count, size_t width_bytes) {
  const ring *fifo = self->point->ring;
  if (!outer.buffer && fifo->token_bytes - width_bytes < DEVICE_SMALL_GAP_BYTES)
    return copy_tokens(self, lane, outer, inner, count);
  bool input = self->point->port->input;
  for (size_t done = 0, rows = 0; done < count; done += size_max(rows, 1)) {
    size_t ahead = done * fifo->token_bytes, at = (outer.offset_bytes + ahead) % fifo->size_bytes;
    levada_memory near = {outer.buffer, at},
                  far = {inner.buffer, inner.buffer == self->dock ? at : inner.offset_bytes + ahead};
    rows = outer.buffer ? size_min(count - done, (fifo->size_bytes - at) / fifo->token_bytes) : 0;
    TRY(rows ? device_copy_rows(lane->device, input ? far : near, input ? near : far,
                                (device_rows){rows, width_bytes, fifo->token_bytes}, &self->owner->worker->error)
             : copy_bytes(self, lane, near, far, width_bytes));
  }
  return LEVADA_OK;
}

// The bytes of the fullest among every `step`th of some chunks in the ring.
static size_t widest_chunk(const ring *fifo, const char *first, size_t count, size_t step) {
  size_t used = 0;
  for (size_t i = 0; i < count; i += step)
    used = size_max(used, ((const levada_chunk *)(first + i * fifo->token_bytes))->size_bytes);
  return sizeof(levada_chunk) + round_up(size_min(used, fifo->token_bytes - sizeof(levada_chunk)), 8);
}

void crossing_landed(crossing *self, size_t count) {
  const ring *fifo = self->point->ring;
  if (!self->lander) return;
  size_t width_bytes = widest_chunk(fifo, ring_at(fifo, self->point->end), count, divide_up(count, SAMPLED_CHUNKS));
  self->likely_bytes = size_min(round_up(width_bytes + width_bytes / 128, 256), fifo->token_bytes);
}

// A kernel's stores share the bus badly with uploads: on an H100 each direction then gets 30 GB/s, against 48 with the
// copy engine. So that takes the likely bytes of each chunk, and the kernel only the rest.
static levada_status land_excess(const crossing *self, size_t count) {
  const uint64_t values[] = {offset_of(self, 0), self->point->ring->token_bytes, self->point->ring->size_bytes,
                             self->likely_bytes};
  levada_argument arguments[2 + COUNT_OF(values)] = {{.memory = {self->dock, 0}}, {.memory = {self->pages, 0}}};
  for (size_t i = 0; i < COUNT_OF(values); i++)
    arguments[2 + i] = (levada_argument){.value = &values[i], .value_bytes = sizeof *values};
  return levada_kernel_launch(self->lander, count, LANDING_THREADS, arguments, COUNT_OF(arguments),
                              &self->owner->worker->error);
}

// Copies between the ring, from `ahead` on, and the device, as an event of the trace.
static levada_status cross(const crossing *self, queue *lane, size_t ahead, levada_memory inner, size_t count) {
  levada_error *error = &self->owner->worker->error;
  levada_buffer *pages = self->scheme == TRANSFER_COPY ? NULL : self->pages;
  TRY(queue_time_begin(lane, error));
  levada_memory outer = {pages, offset_of(self, ahead)};
  const graph_port *port = self->point->port;
  const ring *fifo = self->point->ring;
  if (self->lander && inner.buffer == self->dock)
    TRY(copy_starts(self, lane, outer, inner, count, self->likely_bytes));
  else if (port->input && port->kind == LEVADA_CHUNK)
    TRY(copy_starts(self, lane, outer, inner, count, widest_chunk(fifo, fifo->data + outer.offset_bytes, count, 1)));
  else
    TRY(copy_tokens(self, lane, outer, inner, count));
  return queue_time_end(lane, lane->link_track, self->point->port->channel->writer->name, 0, error);
}

static levada_memory in_dock(const crossing *self, size_t ahead) {
  return (levada_memory){self->dock, offset_of(self, ahead)};
}

static bool takes_side(const crossing *self, size_t count) {
  return self->dock && count * self->point->ring->token_bytes >= PLAN_SIDE_BYTES;
}

// The ring keeps tokens until the kernels are done with them, so an upload never overwrites a part of the dock in use.
static levada_status upload(crossing *self, size_t count) {
  uint64_t position = endpoint_position(self->point);
  size_t known = position == self->shown_position ? self->shown_count : 0;
  if (count <= known) return LEVADA_OK;
  self->shown_position = position;
  self->shown_count = count;
  queue *lane = self->owner->queue, *side = lane->sides[true];
  levada_memory window = {self->window, known * self->point->ring->token_bytes};
  if (!takes_side(self, count - known)) return cross(self, lane, known, window, count - known);
  size_t docked = self->docked_position > position ? (size_t)(self->docked_position - position) : 0;
  if (docked < count) {
    TRY(cross(self, side, docked, in_dock(self, docked), count - docked));
    TRY(queue_follow(lane, side, &self->owner->worker->error));
    self->docked_position = position + count;
  }
  return copy_tokens(self, lane, in_dock(self, known), window, count - known);
}

levada_status crossing_show(crossing *self, size_t count, levada_memory *out_memory) {
  *out_memory = self->window ? (levada_memory){self->window, 0} : (levada_memory){self->pages, offset_of(self, 0)};
  return self->window && self->point->port->input ? upload(self, count) : LEVADA_OK;
}

// `*lane` becomes the queue on which the tokens reach the ring.
static levada_status download(const crossing *self, size_t count, queue **lane) {
  bool aside = takes_side(self, count), view = !self->window;
  levada_memory from = view ? self->point->channel->view.memory : (levada_memory){self->window, 0};
  size_t piece = view ? 1 : count;
  for (size_t at = 0; at < count; at += piece)
    TRY(aside ? copy_tokens(self, *lane, in_dock(self, at), from, piece) : cross(self, *lane, at, from, piece));
  if (!aside) return LEVADA_OK;
  if (self->lander) TRY(land_excess(self, count));
  TRY(queue_follow((*lane)->sides[false], *lane, &self->owner->worker->error));
  *lane = (*lane)->sides[false];
  return cross(self, *lane, 0, in_dock(self, 0), count);
}

levada_status crossing_move(crossing *self, size_t count) {
  endpoint *point = self->point;
  queue *lane = self->owner->queue;
  if (!point->port->input && point->ring->reader_count && !crossing_in_place(self)) TRY(download(self, count, &lane));
  if (self->scheme == TRANSFER_COPY) {
    ring_advance(point->ring, point->end, count);
    return LEVADA_OK;
  }
  // An input shares whichever mark comes next. An output is marked now, so that it waits for no later work.
  uint64_t mark = lane->marked + 1;
  if (!point->port->input) TRY(queue_mark(lane, &self->owner->worker->error));
  return flight_begin(self, (flight){lane, mark, count});
}
