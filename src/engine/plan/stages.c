#include "engine/plan/stages.h"

#include "engine/graph/rates.h"
#include "engine/plan/branches.h"

#include <string.h>

enum {
  STREAM_BYTES = 1 << 20
}; // In an iteration. With less, queuing its copies one by one costs more than overlap saves.

size_t stages_demand(const levada_graph *graph, const graph_channel *channel, size_t *const *firings) {
  size_t most = 1;
  for (size_t end = 0; end <= channel->reader_count; end++)
    for (size_t mode = 0; mode < graph->modes; mode++) {
      const graph_port *port = channel_end(channel, end);
      levada_rate rate = port->rates[mode];
      most = size_max(most, rate_moved(rate, 0, size_max(firings[mode][port->actor->id], 1)) + rate.peek);
    }
  return most;
}

// Whether a loop through the channel has two iterations under way at once.
static bool has_slack(const stages_request *request, const graph_channel *channel) {
  return channel->initial / request->demands[channel->id] >= 2;
}

// Whether tokens that leave `from` reach `to`; if `tightly`, by way of no channel with slack.
static bool reaches(const stages_request *request, size_t from, size_t to, bool tightly) {
  size_t *marks = request->scratch, *pending = marks + request->graph->actor_count;
  memset(marks, 0, request->graph->actor_count * sizeof *marks);
  marks[from] = true;
  pending[0] = from;
  for (size_t i = 0, count = 1; i < count; i++) {
    const levada_actor *actor = request->graph->actors[pending[i]];
    for (const graph_port *port = actor->ports; port < actor->ports + actor->port_count; port++) {
      if (port->input || (tightly && has_slack(request, port->channel))) continue;
      for (size_t r = 0; r < port->channel->reader_count; r++) {
        size_t reader = port->channel->readers[r]->actor->id;
        if (!marks[reader]) pending[count++] = reader;
        marks[reader] = true;
      }
    }
  }
  return marks[to];
}

// A worker does the steps of a stage one after another, so a stage's host and accelerators take turns. As stages of
// their own they work at once, unless a tight loop joins them. That pays for a large stream, and for a loop with slack
// that is too little for a batch. A `crowded` worker must not wait for one of its branches either.
static bool gains_by_split(const stages_request *request, const size_t *stage_of, size_t stage, uint64_t crowded) {
  bool gains = false, streams = graph_streams(request->graph);
  for (size_t c = 0; c < request->graph->channel_count; c++) {
    const graph_channel *channel = request->graph->channels[c];
    const levada_actor *writer = channel->writer->actor;
    for (size_t r = 0; stage_of[writer->id] == stage && r < channel->reader_count; r++) {
      const levada_actor *reader = channel->readers[r]->actor;
      bool crosses = plan_on_accelerator(request->placed, reader) != plan_on_accelerator(request->placed, writer);
      if (stage_of[reader->id] != stage || !crosses) continue;
      bool slack = has_slack(request, channel), loops = reaches(request, reader->id, writer->id, !slack);
      if (loops && !slack) return false;
      bool large = streams || request->demands[c] >= divide_up(STREAM_BYTES, channel->writer->token_bytes);
      bool lags = loops && channel->initial / request->demands[c] < STAGES_PASS_GROWTH;
      bool rivalled = !loops && crowded >> request->placed->actors[writer->id].worker & 1;
      gains |= (large || lags || rivalled) && request->placed->transfers[c] != TRANSFER_COPY;
    }
  }
  return gains;
}

size_t stages_find(const stages_request *request, size_t *out_stage_of) {
  const levada_graph *graph = request->graph;
  size_t actors = graph->actor_count, *colors = request->scratch, *split = colors + 2 * actors;
  bool accelerated = false, dynamic = false;
  for (size_t a = 0; a < actors; a++) {
    colors[a] = (request->regions ? request->regions[a] * PLAN_MAX_WORKERS : 0) + request->placed->actors[a].worker;
    accelerated |= plan_on_accelerator(request->placed, graph->actors[a]);
    dynamic |= actor_has(graph->actors[a], LEVADA_DYNAMIC);
  }
  size_t count = graph_components(graph, colors, out_stage_of);
  // Beside a dynamic actor, only a region that is one stage is sure to stop between iterations.
  if (dynamic || !accelerated) return count;
  uint64_t crowded = branches_crowded(graph, request->placed, request->scratch);
  for (size_t s = 0; s < count; s++) split[s] = gains_by_split(request, out_stage_of, s, crowded);
  for (size_t a = 0; a < actors; a++)
    colors[a] =
        2 * out_stage_of[a] + (split[out_stage_of[a]] && plan_on_accelerator(request->placed, graph->actors[a]));
  return graph_components(graph, colors, out_stage_of);
}
