#include "engine/plan/passage.h"

#include "engine/graph/rates.h"
#include "engine/plan/stages.h"

// Of two schemes that measure about the same, the one that queues or blocks less is better in a real job.
#define CLEARLY 0.75

enum { SHARED_TOKEN_BYTES = 4 << 10 };

typedef struct flow {
  double bytes;
  double sent, taken; // Messages at each end.
  bool whole;         // Every byte crosses, straight from the ring or to it, as is not so for chunks and views.
} flow;

double passage_latency(const platform_device *device) {
  double least = INFINITY;
  for (transfer scheme = TRANSFER_COPY; scheme < TRANSFER_COUNT; scheme++)
    if (device->links[scheme].bytes_per_ns > 0) least = fmin(least, device->links[scheme].latency_ns);
  return least;
}

// One stage has both ends. Work goes to an accelerator without a wait, so the way back bears the round trip.
static double within_stage(const platform_device *device, transfer scheme, flow tokens, bool to_host) {
  const platform_link *link = &device->links[scheme];
  double least = passage_latency(device);
  double extra = (link->latency_ns - least) * (scheme == TRANSFER_SHARED ? tokens.taken : tokens.sent);
  return extra + tokens.bytes / link->bytes_per_ns + (to_host ? 2 * least * fmin(tokens.sent, tokens.taken) : 0);
}

static void add_leg(const platform_link *link, flow tokens, double messages, double *busy_ns, passage *cost) {
  *busy_ns += messages * link->overhead_ns + tokens.bytes / link->bytes_per_ns;
  cost->delay_ns += fmin(tokens.sent, tokens.taken) * fmax(link->latency_ns - link->overhead_ns, 0);
}

// Returns the time that the copies take beside the worker and the kernels.
static double add_bus_leg(const platform_device *device, transfer scheme, flow tokens, double messages, double *busy_ns,
                          passage *cost) {
  const platform_link *link = &device->links[scheme];
  double aside_ns = 0;
  if (scheme == TRANSFER_PINNED && tokens.whole && tokens.bytes >= messages * PLAN_SIDE_BYTES) {
    aside_ns = tokens.bytes / (device->bus_bytes_per_ns > 0 ? device->bus_bytes_per_ns : link->bytes_per_ns);
    tokens.bytes = 0;
  }
  add_leg(link, tokens, messages, busy_ns, cost);
  cost->delay_ns += aside_ns;
  return aside_ns;
}

static passage between_stages(const platform *machine, size_t from, size_t to, transfer scheme, flow tokens,
                              bool one_worker, double idle_ns) {
  passage cost = {0};
  double waits = fmin(tokens.sent, tokens.taken);
  if (from != PLATFORM_HOST)
    cost.down_ns = add_bus_leg(&machine->devices[from], scheme, tokens, tokens.sent, &cost.writer_ns, &cost);
  if (to != PLATFORM_HOST)
    cost.up_ns = add_bus_leg(&machine->devices[to], scheme, tokens, tokens.taken, &cost.reader_ns, &cost);
  if (one_worker) return cost;
  if (from != PLATFORM_HOST || to != PLATFORM_HOST) tokens.bytes = 0;
  add_leg(&machine->between_cores, tokens, tokens.taken, &cost.reader_ns, &cost);
  if (idle_ns > waits * PLAN_SPIN_NS) cost.delay_ns += waits * machine->wake_ns;
  return cost;
}

static bool lacks_link(const platform *machine, size_t device, transfer scheme) {
  return device != PLATFORM_HOST && machine->devices[device].links[scheme].bytes_per_ns == 0;
}

passage passage_cost(const routing *routes, const graph_port *reader, size_t mode, double idle_ns) {
  const problem *given = routes->given;
  const placement *choice = routes->choice;
  transfer scheme = routes->transfers[reader->channel->id];
  const platform *machine = &given->platform;
  const graph_port *writer = reader->channel->writer;
  size_t source = writer->actor->id, sink = reader->actor->id;
  size_t from = choice->devices[source], to = choice->devices[sink];
  size_t moved = rate_moved(reader->rates[mode], 0, given->traffic.firings[mode][sink]);
  if (!moved) return (passage){0};
  flow tokens = {(double)moved * (double)writer->token_bytes, (double)given->traffic.messages[mode][writer->id],
                 (double)given->traffic.messages[mode][reader->id],
                 writer->kind != LEVADA_CHUNK && writer->kind != LEVADA_VIEW};
  if (writer->kind == LEVADA_CHUNK) tokens.bytes *= 1 - given->unused[source];
  bool together = routes->stages[source] == routes->stages[sink];
  if (!(together && from == to) && (lacks_link(machine, from, scheme) || lacks_link(machine, to, scheme)))
    return (passage){INFINITY, INFINITY, INFINITY};

  passage cost = together ? (passage){0}
                          : between_stages(machine, from, to, scheme, tokens,
                                           choice->workers[source] == choice->workers[sink], idle_ns);
  double own_ns = 0;
  if (together && from != to && from != PLATFORM_HOST)
    own_ns += within_stage(&machine->devices[from], scheme, tokens, true);
  if (together && from != to && to != PLATFORM_HOST)
    own_ns += within_stage(&machine->devices[to], scheme, tokens, false);
  if (writer->kind == LEVADA_VIEW) {
    // A view is copied unless it is read in place, and inside a stage the older tokens then move up.
    size_t older = together ? size_max(reader->channel->initial, 1) - 1 : 0;
    double copies = (double)(older + (older || (from == PLATFORM_HOST && !(together && from == to))));
    own_ns += copies * (from == PLATFORM_HOST ? tokens.bytes / machine->copy_bytes_per_ns
                                              : tokens.sent * machine->devices[from].firing_ns);
  }
  cost.writer_ns += own_ns;
  return cost;
}

static bool meets_accelerator(const routing *routes, const graph_channel *channel) {
  const uint8_t *devices = routes->choice->devices;
  size_t source = channel->writer->actor->id;
  bool crosses = false, accelerated = devices[source] != PLATFORM_HOST;
  for (size_t r = 0; r < channel->reader_count; r++) {
    size_t sink = channel->readers[r]->actor->id;
    crosses |= devices[source] != devices[sink] || routes->stages[source] != routes->stages[sink];
    accelerated |= devices[sink] != PLATFORM_HOST;
  }
  return accelerated && crosses;
}

static double channel_ns(const routing *routes, const graph_channel *channel) {
  const problem *given = routes->given;
  double total_ns = 0;
  for (size_t mode = 0; mode < given->graph->modes; mode++)
    for (size_t r = 0; given->outlook.iterations[mode] > 0 && r < channel->reader_count; r++) {
      passage cost = passage_cost(routes, channel->readers[r], mode, 0);
      total_ns += given->outlook.iterations[mode] * (cost.delay_ns + cost.writer_ns + cost.reader_ns);
    }
  return total_ns;
}

// The probe of a link reads each byte once, and a kernel may read a large token many times. So for those, `shared` is
// the last resort.
static void choose_transfer(routing *routes, const graph_channel *channel) {
  transfer *scheme = &routes->transfers[channel->id], best = TRANSFER_SHARED;
  bool crosses = meets_accelerator(routes, channel);
  *scheme = crosses ? routes->given->transfer : TRANSFER_AUTO;
  if (!crosses || *scheme != TRANSFER_AUTO) return;
  double least_ns = INFINITY;
  bool shares = (FEATURES_USUAL ^ routes->given->flipped) >> FEATURE_SHARED_MEMORY & 1;
  *scheme = channel->writer->token_bytes > SHARED_TOKEN_BYTES || !shares ? TRANSFER_PINNED : TRANSFER_SHARED;
  for (; *scheme > TRANSFER_AUTO; (*scheme)--) {
    double total_ns = channel_ns(routes, channel);
    if (total_ns >= CLEARLY * least_ns) continue;
    best = *scheme;
    least_ns = total_ns;
  }
  *scheme = best;
}

static void find_stages(routing *routes) {
  const problem *given = routes->given;
  plan_actor actors[PROBLEM_MAX_ACTORS];
  size_t scratch[3 * PROBLEM_MAX_ACTORS];
  for (size_t a = 0; a < given->graph->actor_count; a++)
    actors[a] = (plan_actor){given->platform.devices[routes->choice->devices[a]].address, routes->choice->workers[a]};
  plan placed = {actors, .transfers = routes->transfers};
  routes->stage_count =
      stages_find(&(stages_request){given->graph, &placed, NULL, given->traffic.demands, scratch}, routes->stages);
}

void routing_init(routing *out_routes, const problem *given, const placement *choice) {
  const levada_graph *graph = given->graph;
  out_routes->given = given;
  out_routes->choice = choice;
  for (size_t c = 0; c < graph->channel_count; c++) out_routes->transfers[c] = given->transfer;
  find_stages(out_routes);
  bool blocking = false;
  for (size_t c = 0; c < graph->channel_count; c++) {
    choose_transfer(out_routes, graph->channels[c]);
    blocking |= out_routes->transfers[c] == TRANSFER_COPY;
  }
  if (blocking) find_stages(out_routes); // That may keep a stage whole.
}
