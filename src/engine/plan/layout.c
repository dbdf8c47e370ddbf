// Fixed addresses for a firing order. A channel is a linear buffer: tokens are appended, and what still waits goes
// back to the start when that is cheap, and at the end of the pass.
#include "engine/base/error.h"
#include "engine/graph/rates.h"
#include "engine/plan/schedule.h"

#include <stdlib.h>

enum { ALIGNMENT = 64, MOST_PIECES = 8 };

// Positions are in tokens.
typedef struct buffer {
  size_t tail, extent;
  size_t born, dies; // The first and last steps that touch it.
  size_t base_bytes;
  bool used;
  const struct buffer *host; // Null, or an earlier one whose memory it takes over.
} buffer;

typedef struct layout {
  schedule *built;
  size_t mode;
  const size_t *peaks;
  pass *result;
  size_t step_capacity, offset_count;
  buffer *buffers; // By channel.
  size_t *heads;   // By input port.
  size_t *done;    // By actor.
  size_t *by_birth, used_count;
  levada_error *error;
} layout;

static bool is_linear(const layout *l, const graph_channel *channel) {
  storage kind = l->built->channels[channel->id].storage;
  return kind == STORAGE_ARENA || kind == STORAGE_OWN;
}

static levada_status append(layout *l, pass_step step) {
  pass *result = l->result;
  if (result->step_count == l->step_capacity) {
    l->step_capacity = 2 * l->step_capacity + 8;
    pass_step *steps = realloc(result->steps, l->step_capacity * sizeof *steps);
    if (!steps) return fail_memory(l->error, "a stage's steps");
    result->steps = steps;
  }
  result->steps[result->step_count++] = step;
  return LEVADA_OK;
}

static levada_status append_move(layout *l, const graph_channel *channel, size_t from, size_t to, size_t tokens) {
  size_t bytes = channel->writer->token_bytes;
  return append(l, (pass_step){.actor = GRAPH_NONE,
                               .channel = channel->id,
                               .from = from * bytes,
                               .to = to * bytes,
                               .size_bytes = tokens * bytes});
}

static size_t oldest(const layout *l, const graph_channel *channel) {
  size_t head = l->buffers[channel->id].tail;
  for (size_t r = 0; r < channel->reader_count; r++) head = size_min(head, l->heads[channel->readers[r]->id]);
  return head;
}

// Devices cannot copy between ranges that overlap, so those go in pieces, or by way of the space after the tail.
static levada_status compact(layout *l, const graph_channel *channel) {
  buffer *b = &l->buffers[channel->id];
  size_t head = oldest(l, channel), live = b->tail - head;
  if (!head) return LEVADA_OK;
  size_t piece = schedule_leaves_cpu(l->built, channel) ? head : live;
  if (live > MOST_PIECES * piece) {
    b->extent = size_max(b->extent, b->tail + live);
    TRY(append_move(l, channel, head, b->tail, live));
    TRY(append_move(l, channel, b->tail, 0, live));
  } else {
    for (size_t at = 0; at < live; at += piece) TRY(append_move(l, channel, head + at, at, size_min(piece, live - at)));
  }
  for (size_t r = 0; r < channel->reader_count; r++) l->heads[channel->readers[r]->id] -= head;
  b->tail = live;
  return LEVADA_OK;
}

// Within a period the tokens are half written, and stay put. Moving no more than was consumed keeps the cost linear.
static levada_status make_room(layout *l, const graph_port *port, size_t count) {
  const graph_channel *channel = port->channel;
  buffer *b = &l->buffers[channel->id];
  levada_rate rate = port->rates[l->mode];
  size_t head = oldest(l, channel), live = b->tail - head, shown = rate_shown(rate, count);
  bool worthwhile = !live || (live <= head && b->tail + shown > l->peaks[channel->id]);
  if (worthwhile && l->done[port->actor->id] % rate.period == 0) TRY(compact(l, channel));
  b->extent = size_max(b->extent, b->tail + shown);
  TRY(schedule_check_size(channel, b->extent, l->error));
  size_t *most_written = &l->built->channels[channel->id].most_written;
  *most_written = size_max(*most_written, shown * port->token_bytes);
  return LEVADA_OK;
}

static levada_status place_call(layout *l, const levada_actor *actor, size_t count) {
  const graph_port *end = actor->ports + actor->port_count;
  for (const graph_port *port = actor->ports; port < end; port++)
    if (!port->input && is_linear(l, port->channel)) TRY(make_room(l, port, count));
  size_t first = l->done[actor->id], now = l->result->step_count;
  TRY(append(l, (pass_step){.actor = actor->id, .first = first, .count = count, .offsets = l->offset_count}));
  for (const graph_port *port = actor->ports; port < end; port++, l->offset_count++) {
    if (!is_linear(l, port->channel)) continue;
    buffer *b = &l->buffers[port->channel->id];
    size_t *position = port->input ? &l->heads[port->id] : &b->tail;
    l->result->offsets[l->offset_count] = *position * port->token_bytes;
    *position += rate_moved(port->rates[l->mode], first, count);
    if (!b->used) {
      b->used = true;
      b->born = now;
      l->by_birth[l->used_count++] = port->channel->id;
    }
    b->dies = now;
  }
  l->done[actor->id] += count;
  return LEVADA_OK;
}

static size_t buffer_bytes(const layout *l, size_t channel) {
  return round_up(l->buffers[channel].extent * l->built->graph->channels[channel]->writer->token_bytes, ALIGNMENT);
}

// The input whose memory the channel's writer may overwrite: nobody else reads it, and one firing takes it all.
static buffer *find_host(const layout *l, const graph_channel *channel) {
  const levada_actor *actor = channel->writer->actor;
  if (!actor->in_place || channel->writer != &actor->ports[1] || l->done[actor->id] != 1) return NULL;
  const graph_channel *input = actor->ports[0].channel;
  const schedule_channel *own = &l->built->channels[channel->id], *other = &l->built->channels[input->id];
  bool fits = own->storage == STORAGE_ARENA && other->storage == STORAGE_ARENA &&
              buffer_bytes(l, input->id) == buffer_bytes(l, channel->id);
  return fits && input->reader_count == 1 ? &l->buffers[input->id] : NULL;
}

// From the last, so that a lifetime passes back along a series of them.
static void find_hosts(layout *l) {
  for (size_t i = l->used_count; i--;) {
    buffer *guest = &l->buffers[l->by_birth[i]], *host = find_host(l, l->built->graph->channels[l->by_birth[i]]);
    guest->host = host;
    if (host) host->dies = guest->dies;
  }
}

// First fit. `live` lists the buffers in use by address, and has room for all.
static void pack_arenas(layout *l, size_t *live) {
  size_t live_count = 0;
  for (size_t i = 0; i < l->used_count; i++) {
    size_t c = l->by_birth[i], kept = 0, base = 0, bytes = buffer_bytes(l, c);
    const schedule_channel *channel = &l->built->channels[c];
    if (l->buffers[c].host) l->buffers[c].base_bytes = l->buffers[c].host->base_bytes;
    if (channel->storage != STORAGE_ARENA || l->buffers[c].host) continue;
    for (size_t j = 0; j < live_count; j++) {
      const buffer *other = &l->buffers[live[j]];
      if (other->dies < l->buffers[c].born) continue;
      if (l->built->channels[live[j]].arena == channel->arena && other->base_bytes < base + bytes)
        base = size_max(base, other->base_bytes + buffer_bytes(l, live[j]));
      live[kept++] = live[j];
    }
    live_count = kept + 1;
    for (; kept && l->buffers[live[kept - 1]].base_bytes > base; kept--) live[kept] = live[kept - 1];
    live[kept] = c;
    l->buffers[c].base_bytes = base;
    l->built->arena_bytes[channel->arena] = size_max(l->built->arena_bytes[channel->arena], base + bytes);
  }
}

static void add_bases(const layout *l) {
  for (size_t i = 0; i < l->result->step_count; i++) {
    pass_step *step = &l->result->steps[i];
    if (step->actor == GRAPH_NONE) {
      step->from += l->buffers[step->channel].base_bytes;
      step->to += l->buffers[step->channel].base_bytes;
      continue;
    }
    const levada_actor *actor = l->built->graph->actors[step->actor];
    for (size_t p = 0; p < actor->port_count; p++)
      l->result->offsets[step->offsets + p] += l->buffers[actor->ports[p].channel->id].base_bytes;
  }
}

static levada_status place_all(layout *l, size_t stage, const order *calls) {
  const levada_graph *graph = l->built->graph;
  for (size_t c = 0; c < graph->channel_count; c++)
    l->buffers[c].tail = l->buffers[c].extent = graph->channels[c]->initial;
  for (const order_call *call = calls->calls; call < calls->calls + calls->count; call++)
    if (l->built->stage_of[call->actor] == stage) TRY(place_call(l, graph->actors[call->actor], call->count));
  for (size_t i = 0; i < l->used_count; i++) {
    size_t c = l->by_birth[i];
    TRY(compact(l, graph->channels[c]));
    l->built->channels[c].tokens = size_max(l->built->channels[c].tokens, l->buffers[c].extent);
  }
  find_hosts(l);
  pack_arenas(l, l->by_birth + graph->channel_count);
  add_bases(l);
  return LEVADA_OK;
}

levada_status schedule_lay_out(schedule *built, size_t stage, size_t mode, const order *calls, pass *out_pass,
                               levada_error *error) {
  const levada_graph *graph = built->graph;
  size_t offsets = 1;
  for (size_t i = 0; i < calls->count; i++)
    if (built->stage_of[calls->calls[i].actor] == stage) offsets += graph->actors[calls->calls[i].actor]->port_count;
  out_pass->offsets = calloc(offsets, sizeof(size_t));
  buffer *buffers = calloc(graph->channel_count + 1, sizeof *buffers);
  size_t *scratch = calloc(graph->port_count + graph->actor_count + 2 * graph->channel_count, sizeof *scratch);
  levada_status status = LEVADA_OK;
  if (out_pass->offsets && buffers && scratch) {
    layout l = {.built = built,
                .mode = mode,
                .peaks = calls->peaks,
                .result = out_pass,
                .buffers = buffers,
                .heads = scratch,
                .done = scratch + graph->port_count,
                .by_birth = scratch + graph->port_count + graph->actor_count,
                .error = error};
    status = place_all(&l, stage, calls);
  } else {
    status = fail_memory(error, "a stage's layout");
  }
  free(buffers);
  free(scratch);
  return status;
}
