#include "engine/plan/estimate.h"

#include "engine/base/sizes.h"
#include "engine/plan/loops.h"
#include "engine/plan/passage.h"

#include <string.h>

// Stages that wait for each other also share each other's hiccups. This is the loss for each worker after the first.
#define JITTER 0.03
// And for each seam, where an accelerator's queue comes to wait on a thread. On an H100, ResNet-18 with two layers lent
// to the host ran 30% slower than whole, though its busiest resource had 8% less to do.
#define SEAM 0.15
// At the end of a run the host waits for an accelerator and reads its actors' status: so many latencies.
#define LATENCIES_A_RUN 8

// One iteration of one mode.
typedef struct iteration {
  const problem *given;
  const placement *choice;
  const routing *routes;
  size_t mode, actor_count;
  double own_ns[PROBLEM_MAX_ACTORS];   // In the actor's firings.
  double busy_ns[PROBLEM_MAX_ACTORS];  // With what its ports take from its worker.
  passage passages[PROBLEM_MAX_PORTS]; // By input.
  double period_ns;
  limit limit;
  uint64_t culprits; // The actors that make up the period.
} iteration;

static void offer(iteration *round, double period_ns, limit kind, uint64_t culprits) {
  if (period_ns <= round->period_ns * (1 + 1e-9)) return;
  round->period_ns = period_ns;
  round->limit = kind;
  round->culprits = culprits;
}

// A worker waits for what is left of `period_ns`, which is 0 while that is unknown.
static void add_passages(iteration *round, double period_ns) {
  const levada_graph *graph = round->given->graph;
  double worker_ns[PLAN_MAX_WORKERS] = {0};
  for (size_t a = 0; a < round->actor_count; a++) {
    worker_ns[round->choice->workers[a]] += period_ns > 0 ? round->busy_ns[a] : 0;
    round->busy_ns[a] = round->own_ns[a];
  }
  for (size_t c = 0; c < graph->channel_count; c++) {
    const graph_channel *channel = graph->channels[c];

    for (size_t r = 0; r < channel->reader_count; r++) {
      const graph_port *reader = channel->readers[r];
      passage *cost = &round->passages[reader->id];
      *cost = passage_cost(round->routes, reader, round->mode,
                           period_ns - worker_ns[round->choice->workers[reader->actor->id]]);
      round->busy_ns[reader->actor->id] += cost->reader_ns;
      round->busy_ns[channel->writer->actor->id] += cost->writer_ns;
    }
  }
}

// Offers the largest sum of `times_ns` over the actors with one label.
static void offer_groups(iteration *round, limit kind, const size_t *labels, const double *times_ns) {
  double sums_ns[PROBLEM_MAX_ACTORS] = {0};
  uint64_t members[PROBLEM_MAX_ACTORS] = {0};
  for (size_t a = 0; a < round->actor_count; a++) {
    sums_ns[labels[a]] += times_ns[a];
    members[labels[a]] |= actor_bit(a);
    offer(round, sums_ns[labels[a]], kind, members[labels[a]]);
  }
}

// A stage with no actor on the host only queues work, so its worker is free during the firings.
static void offer_resources(iteration *round) {
  const placement *choice = round->choice;
  const size_t *stages = round->routes->stages;
  size_t devices[PROBLEM_MAX_ACTORS] = {0}, workers[PROBLEM_MAX_ACTORS] = {0};
  double device_ns[PROBLEM_MAX_ACTORS] = {0}, worker_ns[PROBLEM_MAX_ACTORS] = {0}, core_ns = 0;
  uint64_t on_host = 0, host_stages = 0;
  for (size_t a = 0; a < round->actor_count; a++) {
    on_host |= choice->devices[a] == PLATFORM_HOST ? actor_bit(a) : 0;
    host_stages |= choice->devices[a] == PLATFORM_HOST ? actor_bit(stages[a]) : 0;
  }
  for (size_t a = 0; a < round->actor_count; a++) {
    bool host = on_host & actor_bit(a);
    devices[a] = choice->devices[a];
    workers[a] = choice->workers[a];
    device_ns[a] = host ? 0 : round->own_ns[a];
    worker_ns[a] = round->busy_ns[a] - (host_stages & actor_bit(stages[a]) ? 0 : round->own_ns[a]);
    core_ns += round->busy_ns[a] + round->own_ns[a] * (host ? choice->teams[a] - 1 : -1);
  }
  offer_groups(round, LIMIT_DEVICE, devices, device_ns);
  offer_groups(round, LIMIT_WORKER, workers, worker_ns);
  offer_groups(round, LIMIT_WORKER, stages, round->busy_ns);
  offer(round, core_ns / (double)round->given->cores, LIMIT_CORES, on_host);
}

// An accelerator's bus carries copies both ways at once.
static void offer_buses(iteration *round) {
  const levada_graph *graph = round->given->graph;
  size_t devices[PROBLEM_MAX_ACTORS] = {0};
  double up_ns[PROBLEM_MAX_ACTORS] = {0}, down_ns[PROBLEM_MAX_ACTORS] = {0};
  for (size_t a = 0; a < round->actor_count; a++) devices[a] = round->choice->devices[a];
  for (size_t c = 0; c < graph->channel_count; c++) {
    const graph_channel *channel = graph->channels[c];
    for (size_t r = 0; r < channel->reader_count; r++) {
      const passage *cost = &round->passages[channel->readers[r]->id];
      up_ns[channel->readers[r]->actor->id] += cost->up_ns;
      down_ns[channel->writer->actor->id] += cost->down_ns;
    }
  }
  offer_groups(round, LIMIT_LINK, devices, up_ns);
  offer_groups(round, LIMIT_LINK, devices, down_ns);
}

// Returns the time of an iteration that overlaps with no other.
static double offer_loops(iteration *round, const loops *waits) {
  double spans_ns[PROBLEM_MAX_ACTORS], delays_ns[PROBLEM_MAX_PORTS], alone_ns = 0;
  for (size_t a = 0; a < round->actor_count; a++) alone_ns += spans_ns[a] = round->busy_ns[a];
  for (const wait *step = waits->waits; step < waits->waits + waits->count; step++) {
    if (step->port == GRAPH_NONE) continue;
    double delay_ns = round->passages[step->port].delay_ns;
    // A loop that turns many times in an iteration is a part of every loop through it.
    bool inner = step->slack > 0 && round->given->traffic.messages[round->mode][step->port] > 1;
    spans_ns[step->to] += inner ? delay_ns : 0;
    delays_ns[step->port] = inner ? 0 : delay_ns;
    alone_ns += delay_ns;
  }
  uint64_t members = 0;
  double period_ns = loops_slowest(waits, spans_ns, delays_ns, round->period_ns, &members);
  offer(round, period_ns, LIMIT_LOOP, members);
  return alone_ns;
}

// Returns the time that a run of the job adds to its iterations.
static double find_period(iteration *round, size_t workers) {
  add_passages(round, 0);
  offer_resources(round);
  if (round->routes->stage_count == 1 || !isfinite(round->period_ns))
    return 0; // A stage's loops are parts of its time.
  offer_buses(round);
  loops waits;
  loops_init(&waits, round->routes, round->mode);
  offer_loops(round, &waits);
  add_passages(round, round->period_ns); // Now it is known who waits long enough to fall asleep.
  double alone_ns = offer_loops(round, &waits);
  return fmax(alone_ns - round->period_ns, 0) + (workers > 1 ? 2 * round->given->platform.wake_ns : 0);
}

// What the passage to an input adds to the period.
static double part_of_period(const iteration *round, const graph_port *reader) {
  const passage *cost = &round->passages[reader->id];
  bool reads = round->culprits & actor_bit(reader->actor->id);
  bool writes = round->culprits & actor_bit(reader->channel->writer->actor->id);
  if (round->limit == LIMIT_DEVICE) return 0;
  if (round->limit == LIMIT_LINK) return fmax(reads ? cost->up_ns : 0, writes ? cost->down_ns : 0);
  return (reads ? cost->reader_ns : 0) + (writes ? cost->writer_ns : 0) +
         (reads && writes && round->limit == LIMIT_LOOP ? cost->delay_ns : 0);
}

static void blame(const iteration *round, estimate *out_estimate) {
  const levada_graph *graph = round->given->graph;
  double most_ns = -1;
  out_estimate->limit = round->limit;
  out_estimate->inlet = NULL;
  for (size_t a = 0; a < round->actor_count; a++) {
    double time_ns = round->own_ns[a] * (round->limit == LIMIT_CORES ? round->choice->teams[a] : 1);
    if (!(round->culprits & actor_bit(a)) || time_ns <= most_ns) continue;
    most_ns = time_ns;
    out_estimate->bottleneck = a;
  }
  if (round->limit == LIMIT_LINK) most_ns = 0;
  for (size_t c = 0; c < graph->channel_count; c++)
    for (size_t r = 0; r < graph->channels[c]->reader_count; r++) {
      double time_ns = part_of_period(round, graph->channels[c]->readers[r]);
      if (time_ns > most_ns) out_estimate->inlet = graph->channels[c]->readers[r];
      most_ns = fmax(most_ns, time_ns);
    }
}

static bool could_join(const problem *given, size_t actor, size_t device) {
  bool free = given->pinned[actor] == GRAPH_NONE || given->pinned[actor] == device;
  return device != PLATFORM_HOST && free && problem_costs(given, actor, device, 1);
}

// A seam is an input that crosses to or from an accelerator though both ends could be in one stage on it. With feedback
// there are none, since the loops already account for such waits.
static size_t count_seams(const routing *routes) {
  const problem *given = routes->given;
  const uint8_t *devices = routes->choice->devices;
  if (graph_is_primed(given->graph)) return 0;
  size_t seams = 0;
  for (size_t c = 0; c < given->graph->channel_count; c++) {
    const graph_channel *channel = given->graph->channels[c];
    for (size_t r = 0, from = channel->writer->actor->id; r < channel->reader_count; r++) {
      size_t to = channel->readers[r]->actor->id;
      bool apart = devices[from] != devices[to] || routes->stages[from] != routes->stages[to];
      seams += apart && (could_join(given, from, devices[to]) || could_join(given, to, devices[from]));
    }
  }
  return seams;
}

// Copies take turns on the lanes, and all of them share the accelerators and the caller's thread.
static void count_copies(const problem *given, const placement *choice, estimate *guess) {
  double on_devices = 0, on_caller = 0;
  for (size_t a = 0; a < given->graph->actor_count; a++) {
    guess->actor_seconds[a] *= (double)given->copies;
    if (choice->devices[a] != PLATFORM_HOST) on_devices += guess->actor_seconds[a];
    if (actor_has(given->graph->actors[a], LEVADA_CALLER_THREAD)) on_caller += guess->actor_seconds[a];
  }
  guess->seconds = fmax(guess->seconds * (double)divide_up(given->copies, given->lanes), fmax(on_devices, on_caller));
  guess->modelled = true;
}

void estimate_placement(const problem *given, const placement *choice, estimate *out_estimate) {
  size_t actors = given->graph->actor_count, workers = 1;
  *out_estimate = (estimate){0};
  const cost_row *rows[PROBLEM_MAX_ACTORS];
  uint64_t accelerators = 0;
  double waiting_ns = 0;
  for (size_t a = 0; a < actors; a++) {
    size_t device = choice->devices[a];
    rows[a] = problem_costs(given, a, device, choice->teams[a]);
    if (!rows[a]) {
      out_estimate->seconds = INFINITY;
      return;
    }
    out_estimate->modelled |= (rows[a]->modelled & actor_bit(a)) != 0;
    workers = size_max(workers, choice->workers[a] + 1U);
    if (device == PLATFORM_HOST || accelerators >> device & 1) continue;
    accelerators |= (uint64_t)1 << device;
    waiting_ns += LATENCIES_A_RUN * passage_latency(&given->platform.devices[device]);
    out_estimate->startup_seconds += (given->platform.devices[device].startup_ns + rows[a]->startup_ns) / 1e9;
  }
  routing routes;
  routing_init(&routes, given, choice);
  double longest_ns = -1, losses = JITTER * (double)(workers - 1) + SEAM * (double)count_seams(&routes);
  for (size_t mode = 0; mode < given->graph->modes; mode++) {
    double iterations = given->outlook.iterations[mode];
    if (iterations <= 0) continue;
    iteration round = {given, choice, &routes, mode, actors};
    for (size_t a = 0; a < actors; a++) {
      round.own_ns[a] = rows[a]->firing_ns[mode][a] * (double)given->traffic.firings[mode][a];
      out_estimate->actor_seconds[a] += round.own_ns[a] * iterations / 1e9;
    }
    double run_ns = find_period(&round, workers) + waiting_ns;
    double runs = iterations / fmax(fmin(given->outlook.run_iterations[mode], iterations), 1);
    double total_ns = iterations * round.period_ns * (1 + losses) + runs * run_ns;
    out_estimate->seconds += isnan(total_ns) ? INFINITY : total_ns / 1e9;
    if (total_ns > longest_ns) blame(&round, out_estimate);
    longest_ns = fmax(longest_ns, total_ns);
  }
  if (given->copies > 1) count_copies(given, choice, out_estimate);
}
