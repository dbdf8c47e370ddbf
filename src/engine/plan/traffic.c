#include "engine/plan/traffic.h"

#include "engine/base/error.h"
#include "engine/graph/rates.h"
#include "engine/plan/order.h"
#include "engine/plan/stages.h"

#include <stdlib.h>
#include <string.h>

enum { BUDGET_BYTES = 64 << 20 }; // That of a channel to an accelerator, where messages cost most.

// `done` is [actor_count] of scratch.
static levada_status count_messages(const order_request *request, size_t *done, traffic *flow, levada_error *error) {
  size_t *messages = flow->messages[request->mode], *next = flow->order[request->mode];
  for (size_t a = 0; a < request->graph->actor_count; a++) next[a] = GRAPH_NONE;
  order played;
  levada_status status = order_init(&played, request, error);
  memset(done, 0, request->graph->actor_count * sizeof *done);
  for (size_t i = 0; status == LEVADA_OK && i < played.count; i++) {
    const levada_actor *actor = request->graph->actors[played.calls[i].actor];
    for (const graph_port *port = actor->ports; port < actor->ports + actor->port_count; port++)
      messages[port->id] += rate_moved(port->rates[request->mode], done[actor->id], played.calls[i].count) > 0;
    if (!done[actor->id]) *next++ = actor->id;
    done[actor->id] += played.calls[i].count;
  }
  order_deinit(&played);
  return status;
}

levada_status traffic_init(traffic *out_traffic, const levada_graph *graph, levada_error *error) {
  size_t actors = graph->actor_count, stride = 2 * actors + graph->port_count;
  *out_traffic = (traffic){.firings = {calloc(graph->modes * stride + graph->channel_count, sizeof(size_t))}};
  size_t *groups = calloc(2 * actors + graph->channel_count, sizeof *groups);
  bool *aliased = calloc(graph->channel_count + 1, sizeof *aliased);
  levada_status status = LEVADA_OK;
  if (out_traffic->firings[0] && groups && aliased) {
    size_t *budgets = groups + 2 * actors;
    graph_components(graph, NULL, groups);
    for (size_t c = 0; c < graph->channel_count; c++)
      budgets[c] = size_max(BUDGET_BYTES / graph->channels[c]->writer->token_bytes, 1);
    for (size_t mode = 0; mode < graph->modes && status == LEVADA_OK; mode++) {
      size_t *firings = out_traffic->firings[mode] = out_traffic->firings[0] + mode * stride;
      out_traffic->order[mode] = firings + actors;
      out_traffic->messages[mode] = firings + 2 * actors;
      status = rates_solve(graph, mode, groups, firings, error);
      order_request request = {graph, mode, groups, firings, budgets, aliased, ORDER_MAX_CALLS};
      if (status == LEVADA_OK) status = count_messages(&request, groups + actors, out_traffic, error);
    }
    out_traffic->demands = out_traffic->firings[0] + graph->modes * stride;
    for (size_t c = 0; c < graph->channel_count && status == LEVADA_OK; c++)
      out_traffic->demands[c] = stages_demand(graph, graph->channels[c], out_traffic->firings);
  } else {
    status = fail_memory(error, "a graph's traffic");
  }
  free(groups);
  free(aliased);
  return status;
}

void traffic_deinit(traffic *flow) {
  free(flow->firings[0]);
  *flow = (traffic){0};
}
