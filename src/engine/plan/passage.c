#include "engine/plan/passage.h"

#include "engine/graph/rates.h"

#define SPIN_NS 60e3 // A worker that has waited this long sleeps.

// The probe of a link reads each byte once, and a kernel may read a large token many times.
enum { SHARED_TOKEN_BYTES = 4 << 10 };

typedef struct flow {
  double bytes;
  double sent, taken; // Messages at each end.
} flow;

double passage_latency(const platform_device *device) {
  double least = INFINITY;
  for (transfer scheme = TRANSFER_COPY; scheme < TRANSFER_COUNT; scheme++)
    if (device->links[scheme].bytes_per_ns > 0) least = fmin(least, device->links[scheme].latency_ns);
  return least;
}

// One worker drives both ends. Work goes to an accelerator without a wait, so the way back bears the round trip.
static double within_worker(const platform_device *device, transfer scheme, flow tokens, bool to_host) {
  const platform_link *link = &device->links[scheme];
  double least = passage_latency(device);
  double extra = (link->latency_ns - least) * (scheme == TRANSFER_SHARED ? tokens.taken : tokens.sent);
  return extra + tokens.bytes / link->bytes_per_ns + (to_host ? 2 * least * fmin(tokens.sent, tokens.taken) : 0);
}

static void add_leg(const platform_link *link, flow tokens, double messages, double *busy_ns, passage *cost) {
  *busy_ns += messages * link->overhead_ns + tokens.bytes / link->bytes_per_ns;
  cost->delay_ns += fmin(tokens.sent, tokens.taken) * fmax(link->latency_ns - link->overhead_ns, 0);
}

static passage between_workers(const platform *machine, size_t from, size_t to, transfer scheme, flow tokens,
                               double idle_ns) {
  passage cost = {0};
  double waits = fmin(tokens.sent, tokens.taken);
  if (from != PLATFORM_HOST)
    add_leg(&machine->devices[from].links[scheme], tokens, tokens.sent, &cost.writer_ns, &cost);
  if (to != PLATFORM_HOST) add_leg(&machine->devices[to].links[scheme], tokens, tokens.taken, &cost.reader_ns, &cost);
  if (from != PLATFORM_HOST || to != PLATFORM_HOST) tokens.bytes = 0;
  add_leg(&machine->between_cores, tokens, tokens.taken, &cost.reader_ns, &cost);
  if (idle_ns > waits * SPIN_NS) cost.delay_ns += waits * machine->wake_ns;
  return cost;
}

static bool lacks_link(const platform *machine, size_t device, transfer scheme) {
  return device != PLATFORM_HOST && machine->devices[device].links[scheme].bytes_per_ns == 0;
}

passage passage_cost(const problem *given, const placement *choice, const graph_port *reader, size_t mode,
                     transfer scheme, double idle_ns) {
  const platform *machine = &given->platform;
  const graph_port *writer = reader->channel->writer;
  size_t source = writer->actor->id, sink = reader->actor->id;
  size_t from = choice->devices[source], to = choice->devices[sink];
  size_t moved = rate_moved(reader->rates[mode], 0, given->traffic.firings[mode][sink]);
  if (!moved) return (passage){0};
  flow tokens = {(double)moved * (double)writer->token_bytes, (double)given->traffic.messages[mode][writer->id],
                 (double)given->traffic.messages[mode][reader->id]};
  bool together = choice->workers[source] == choice->workers[sink];
  if (!(together && from == to) && (lacks_link(machine, from, scheme) || lacks_link(machine, to, scheme)))
    return (passage){INFINITY, INFINITY, INFINITY};

  passage cost = together ? (passage){0} : between_workers(machine, from, to, scheme, tokens, idle_ns);
  double own_ns = 0;
  if (together && from != to && from != PLATFORM_HOST)
    own_ns += within_worker(&machine->devices[from], scheme, tokens, true);
  if (together && from != to && to != PLATFORM_HOST)
    own_ns += within_worker(&machine->devices[to], scheme, tokens, false);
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

static bool meets_accelerator(const placement *choice, const graph_channel *channel) {
  size_t source = channel->writer->actor->id;
  for (size_t r = 0; r < channel->reader_count; r++) {
    size_t sink = channel->readers[r]->actor->id;
    if (choice->devices[source] != choice->devices[sink] ||
        (choice->devices[sink] != PLATFORM_HOST && choice->workers[source] != choice->workers[sink]))
      return true;
  }
  return false;
}

transfer estimate_transfer(const problem *given, const placement *choice, const graph_channel *channel) {
  if (!meets_accelerator(choice, channel)) return TRANSFER_AUTO;
  if (given->transfer != TRANSFER_AUTO) return given->transfer;
  transfer best = TRANSFER_SHARED;
  double least_ns = INFINITY;
  for (transfer scheme = TRANSFER_COPY; scheme < TRANSFER_COUNT; scheme++) {
    if (scheme == TRANSFER_SHARED && channel->writer->token_bytes > SHARED_TOKEN_BYTES) continue;
    double total_ns = 0;
    for (size_t mode = 0; mode < given->graph->modes; mode++)
      for (size_t r = 0; given->outlook.iterations[mode] > 0 && r < channel->reader_count; r++) {
        passage cost = passage_cost(given, choice, channel->readers[r], mode, scheme, 0);
        total_ns += given->outlook.iterations[mode] * (cost.delay_ns + cost.writer_ns + cost.reader_ns);
      }
    if (total_ns < least_ns) best = scheme;
    least_ns = fmin(least_ns, total_ns);
  }
  return best;
}
