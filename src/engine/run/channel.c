#include "engine/run/channel.h"

#include "engine/base/error.h"
#include "engine/run/crossing.h"

#include <stdlib.h>
#include <string.h>

// Up to these sizes, kernels reach across the bus sooner than a copy could start.
enum { IN_PLACE_TOKEN_BYTES = 4 << 10, IN_PLACE_CALL_BYTES = 16 << 10 };

enum { LEAST_PORTION = 16 }; // Tokens. A smaller ring is that small on purpose.

static endpoint *endpoint_of(const graph_port *port) {
  return &port->actor->instance->ports[port - port->actor->ports];
}

static queue *queue_of(const graph_port *port) { return port->actor->instance->queue; }

static site site_over(levada_buffer *buffer, queue *lane) {
  return (site){.memory = {buffer, 0}, .host = levada_buffer_data(buffer), .queue = lane->accelerator ? lane : NULL};
}

// Finds the channel's site on `lane`, or adds one that `source` feeds.
static levada_status ensure_site(channel *self, queue *lane, bool mapped, site *source, size_t size_bytes,
                                 site **out_site, levada_error *error) {
  for (size_t i = 0; i < self->site_count; i++) {
    *out_site = &self->sites[i];
    if (self->sites[i].queue == lane && (self->sites[i].host != NULL) == mapped) return LEVADA_OK;
  }
  levada_buffer *buffer = NULL;
  TRY((mapped ? device_mapped_create : levada_buffer_create)(lane->device, size_bytes, &buffer, error));
  site *added = *out_site = &self->sites[self->site_count++];
  *added = site_over(buffer, lane);
  if (lane->accelerator && !mapped) added->host = NULL;
  added->source = source;
  added->owned = true;
  return LEVADA_OK;
}

static levada_status add_plain_site(channel *self, site *source, size_t size_bytes, site **out_site,
                                    levada_error *error) {
  queue host = {0};
  TRY(device_open(host.address, &host.device, error));
  levada_status status = ensure_site(self, &host, false, source, size_bytes, out_site, error);
  device_close(host.device);
  return status;
}

static bool uses_in_place(const queue *lane, transfer scheme) {
  return scheme == TRANSFER_SHARED && device_uses(lane->device, FEATURE_SHARED_MEMORY);
}

// Tokens go from the writer's device to host memory, the hub, and from there to each other device.
static levada_status spread(channel *self, queue *hub_queue, transfer scheme, const schedule_channel *sizes,
                            levada_error *error) {
  const graph_channel *graph = self->graph;
  size_t size_bytes = sizes->tokens * graph->writer->token_bytes;
  bool small = graph->writer->token_bytes <= IN_PLACE_TOKEN_BYTES && sizes->most_written <= IN_PLACE_CALL_BYTES;
  if (scheme == TRANSFER_AUTO) scheme = small ? TRANSFER_SHARED : TRANSFER_PINNED;
  bool needs_home = graph->writer->kind != LEVADA_VIEW; // A view is copied from the writer's own memory anyway.
  for (size_t r = 0; r < graph->reader_count; r++) needs_home |= queue_of(graph->readers[r]) == hub_queue;
  site *home = NULL, *hub = NULL;
  if (queue_of(graph->writer) == hub_queue && needs_home && !uses_in_place(hub_queue, scheme))
    TRY(ensure_site(self, hub_queue, false, NULL, size_bytes, &home, error));
  TRY(scheme == TRANSFER_COPY ? add_plain_site(self, home, size_bytes, &hub, error)
                              : ensure_site(self, hub_queue, true, home, size_bytes, &hub, error));
  endpoint_of(graph->writer)->site = &self->sites[0];
  for (size_t r = 0; r < graph->reader_count; r++) {
    queue *lane = queue_of(graph->readers[r]);
    site *place = hub;
    if (lane->accelerator && scheme != TRANSFER_COPY)
      TRY(ensure_site(self, lane, true, hub, size_bytes, &place, error));
    if (lane->accelerator && !uses_in_place(lane, scheme))
      TRY(ensure_site(self, lane, false, place, size_bytes, &place, error));
    endpoint_of(graph->readers[r])->site = place;
    place->read = true;
  }
  return LEVADA_OK;
}

static levada_status init_sites(channel *self, levada_job *job, levada_error *error) {
  const graph_channel *graph = self->graph;
  const schedule_channel *sizes = &job->schedule.channels[graph->id];
  self->sites = calloc(2 * (graph->reader_count + 1), sizeof *self->sites);
  if (!self->sites) return fail_memory(error, "its copies");
  queue *lane = queue_of(graph->writer), *hub_queue = lane;
  bool crosses = false;
  for (size_t r = 0; r < graph->reader_count; r++) {
    crosses |= queue_of(graph->readers[r]) != lane;
    if (!hub_queue->accelerator) hub_queue = queue_of(graph->readers[r]);
  }
  if (crosses) return spread(self, hub_queue, job->plan.transfers[graph->id], sizes, error);
  site *only = self->sites;
  if (self->storage == STORAGE_OWN) {
    TRY(ensure_site(self, lane, false, NULL, size_max(sizes->tokens, 1) * graph->writer->token_bytes, &only, error));
  } else {
    self->site_count = 1;
    if (self->storage == STORAGE_ALIAS)
      *only = self->view;
    else if (job->arenas[sizes->arena])
      *only = site_over(job->arenas[sizes->arena], lane);
    if (lane->accelerator) only->host = NULL;
  }
  only->read = true;
  for (size_t end = 0; end <= graph->reader_count; end++) endpoint_of(channel_end(graph, end))->site = only;
  return LEVADA_OK;
}

static void introduce(instance *self, const instance *other, const levada_job *job) {
  if (!other->floats && (self->floats || self->worker != other->worker))
    self->peers |= (uint64_t)1 << (other->worker - job->workers);
}

// An actor that took a whole ring in one call would take turns with its neighbour, on however many cores.
static size_t portion_of(const endpoint *point, const levada_job *job) {
  const graph_port *port = point->port;
  if (job->worker_count == 1 || !port->actor->instance->floats || !point->ring->reader_count) return SIZE_MAX;
  size_t portion = point->ring->capacity / 2;
  for (size_t mode = 0; mode < job->graph->modes; mode++)
    portion = size_max(portion, port->rates[mode].tokens + port->rates[mode].peek);
  return portion < LEAST_PORTION ? SIZE_MAX : portion;
}

static void join_ends(channel *self, const levada_job *job) {
  const graph_channel *graph = self->graph;
  for (size_t end = 0; end <= graph->reader_count; end++) {
    const graph_port *port = channel_end(graph, end);
    instance *owner = port->actor->instance;
    endpoint *point = endpoint_of(port);
    point->ring = self->ring;
    point->end = end ? &self->ring->readers[end - 1] : &self->ring->writer;
    point->crossing = NULL;
    point->portion = portion_of(point, job);
    owner->has_rings = true;
    introduce(owner, graph->writer->actor->instance, job);
    introduce(graph->writer->actor->instance, owner, job);
  }
}

static levada_status init_ring(channel *self, const levada_job *job, size_t tokens, levada_error *error) {
  const graph_channel *graph = self->graph;
  TRY(ring_create(graph->writer->token_bytes, tokens, graph->reader_count, &self->ring, error));
  join_ends(self, job);
  for (size_t end = 0; end <= graph->reader_count; end++)
    if (queue_of(channel_end(graph, end))->accelerator)
      TRY(crossing_create(endpoint_of(channel_end(graph, end)), error));
  return LEVADA_OK;
}

levada_status channel_init(channel *self, levada_job *job, levada_error *error) {
  const graph_port *writer = self->graph->writer;
  if (writer->kind == LEVADA_VIEW && !self->view.memory.buffer)
    return levada_fail(error, LEVADA_INVALID, "it is a view, but `create` did not call levada_actor_set_view");
  if (self->storage != STORAGE_RING) return init_sites(self, job, error);
  return init_ring(self, job, job->schedule.channels[self->graph->id].tokens, error);
}

void channel_deinit(channel *self) {
  for (size_t i = 0; i < self->site_count; i++)
    if (self->sites[i].owned) levada_buffer_destroy(self->sites[i].memory.buffer);
  free(self->sites);
  crossings_destroy(self->crossings);
  ring_destroy(self->ring);
}

levada_status site_read(void *to, const site *from, size_t size_bytes, levada_error *error) {
  if (!from->host) return levada_memory_read(to, from->memory, size_bytes, error);
  memcpy(to, from->host, size_bytes);
  return LEVADA_OK;
}

levada_status channel_fill(channel *self, const void *tokens, size_t count, levada_error *error) {
  size_t size_bytes = count * self->graph->writer->token_bytes;
  if (self->ring) {
    if (count) memcpy(self->ring->data, tokens, size_bytes);
    ring_reset(self->ring, count);
    crossings_forget(self->crossings);
  }
  for (const site *place = self->sites; count && place < self->sites + self->site_count; place++) {
    if (!place->read || self->storage == STORAGE_ALIAS) continue;
    if (place->host)
      memcpy(place->host, tokens, size_bytes);
    else
      TRY(levada_memory_write(place->memory, tokens, size_bytes, error));
  }
  return LEVADA_OK;
}

size_t channel_waiting(const channel *self, size_t reader) {
  if (!self->ring) return self->graph->initial;
  bool ended = false;
  const ring_end *end = &self->ring->readers[reader];
  return atomic_load(&end->closed) ? 0 : ring_waiting(self->ring, end, &ended);
}

size_t channel_held(const channel *self) {
  size_t most = 0;
  for (size_t r = 0; r < self->graph->reader_count; r++) most = size_max(most, channel_waiting(self, r));
  return most;
}

// Where the oldest token starts. The channel must hold one.
static site oldest_token(const channel *self) {
  size_t held = channel_held(self), r = 0;
  if (!self->ring) return *endpoint_of(self->graph->readers[0])->site;
  while (channel_waiting(self, r) != held) r++;
  return (site){.host = ring_at(self->ring, &self->ring->readers[r])};
}

levada_status channel_read(const channel *self, void *out_tokens, levada_error *error) {
  if (!channel_held(self)) return LEVADA_OK;
  site from = oldest_token(self);
  return site_read(out_tokens, &from, channel_held(self) * self->graph->writer->token_bytes, error);
}

levada_status channel_enlarge(channel *self, levada_job *job, levada_error *error) {
  channel old = *self;
  size_t tokens = size_max(old.ring->capacity, SCHEDULE_ROAMING_BYTES / old.ring->token_bytes),
         held = channel_held(&old);
  levada_status status = init_ring(self, job, tokens, error);
  if (status != LEVADA_OK) {
    crossings_destroy(self->crossings);
    ring_destroy(self->ring);
    *self = old;
    join_ends(self, job);
    return status;
  }
  ring *fifo = self->ring;
  if (held) memcpy(fifo->data, oldest_token(&old).host, held * fifo->token_bytes);
  ring_reset(fifo, held);
  for (size_t r = 0; r < fifo->reader_count; r++) {
    ring_advance(fifo, &fifo->readers[r], held - channel_waiting(&old, r));
    if (atomic_load(&old.ring->readers[r].closed)) ring_close(&fifo->readers[r]);
  }
  if (atomic_load(&old.ring->writer.closed)) ring_close(&fifo->writer);
  ring_destroy(old.ring);
  return LEVADA_OK;
}

static levada_status repeat_view(const channel *self, char *tokens, size_t count, levada_error *error) {
  size_t token_bytes = self->graph->writer->token_bytes;
  TRY(site_read(tokens, &self->view, token_bytes, error));
  for (size_t i = 1; i < count; i++) memcpy(tokens + i * token_bytes, tokens, token_bytes);
  return LEVADA_OK;
}

levada_status channel_prime(channel *self, levada_error *error) {
  const graph_channel *graph = self->graph;
  if (!graph->initial || self->storage == STORAGE_ALIAS) return LEVADA_OK;
  if (graph->values) return channel_fill(self, graph->values, graph->initial, error);
  void *tokens = calloc(graph->initial, graph->writer->token_bytes);
  if (!tokens) return fail_memory(error, "its initial tokens");
  const instance *writer = graph->writer->actor->instance;
  size_t port = (size_t)(graph->writer - writer->actor->ports);
  levada_status status = LEVADA_OK;
  if (graph->writer->kind == LEVADA_VIEW)
    status = repeat_view(self, tokens, graph->initial, error);
  else if (writer->variant->prime)
    status = writer->variant->prime(writer->state, port, tokens, graph->initial, error);
  if (status == LEVADA_OK) status = channel_fill(self, tokens, graph->initial, error);
  free(tokens);
  return status;
}

levada_status channel_refresh_view(channel *self, levada_error *error) {
  size_t held = channel_held(self);
  if (!held || self->storage == STORAGE_ALIAS) return LEVADA_OK;
  if (self->ring) {
    crossings_forget(self->crossings);
    return repeat_view(self, oldest_token(self).host, held, error);
  }
  void *tokens = calloc(held, self->graph->writer->token_bytes);
  if (!tokens) return fail_memory(error, "a view's tokens");
  levada_status status = repeat_view(self, tokens, held, error);
  if (status == LEVADA_OK) status = channel_fill(self, tokens, held, error);
  free(tokens);
  return status;
}
