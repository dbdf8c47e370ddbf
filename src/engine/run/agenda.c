#include "engine/run/agenda.h"

#include "engine/base/error.h"
#include "engine/run/cores.h"
#include "engine/run/dynamic.h"

#include <stdlib.h>
#include <string.h>

enum {
  BEHIND_NS = 10000, // A shorter lap is over before another core could fetch an actor's state and tokens.
  LOOK_NS = 5000,    // Between looks at the other desks, each of which costs their owners a cache miss.
  // A worker stops counting as a watcher well before it sleeps, and so still sees the work of one that relied on it.
  WATCH_NS = PLAN_SPIN_NS / 2,
  DEFER_NS = 100000000, // The rest of the graph may be busy for ever, or wait for the outside.
};

// An actor that is only POKED lies on exactly one desk. A finished one stays HELD.
enum { POKED = 1, HELD = 2 };

typedef struct neighbour {
  uint32_t actor;
  uint64_t ports; // Those that lead to it.
} neighbour;

typedef struct entry {
  _Alignas(CACHE_LINE) atomic_uint status;
  atomic_bool deferred, urged;
} entry;

typedef struct desk {
  _Alignas(CACHE_LINE) _Atomic uint64_t lap_ns; // When its owner last began to go through it.
  _Atomic uint64_t ready[GRAPH_MAX_ACTORS / 64];
  _Alignas(CACHE_LINE) uint64_t
      idle_since_ns; // 0 while its owner is busy. This and the next two are the owner's alone.
  uint64_t next_look_ns;
  bool dozes;
} desk;

struct agenda {
  size_t words; // Of each desk.
  desk *desks;
  entry *entries;        // By actor.
  neighbour *neighbours; // Those that float, for each actor in turn.
  size_t *firsts;        // By actor, and one more: where its neighbours start.
  atomic_size_t unfinished;
  _Atomic uint64_t deferred_ns;               // Since when an actor has been deferred; 0 if none has.
  _Alignas(CACHE_LINE) _Atomic uint64_t idle; // Workers without work,
  _Atomic uint64_t dozing;                    // and those of them that may be asleep.
};

static size_t index_of(const worker *self) { return (size_t)(self - self->job->workers); }
static uint64_t bit_of(size_t index) { return (uint64_t)1 << index % 64; }

// One idle worker watches the desks, and the others may sleep.
static void recruit(const levada_job *job) {
  agenda *shared = job->agenda;
  uint64_t dozing = atomic_load_explicit(&shared->dozing, memory_order_relaxed), first = dozing & -dozing;
  if (!dozing || atomic_load_explicit(&shared->idle, memory_order_relaxed) & ~dozing) return;
  if (atomic_fetch_and(&shared->dozing, ~first) & first) crew_wake(job->crew, first);
}

static void put(const worker *self, size_t actor) {
  atomic_fetch_or(&self->job->agenda->desks[index_of(self)].ready[actor / 64], bit_of(actor));
  recruit(self->job);
}

static bool take(desk *from, size_t actor) {
  return atomic_fetch_and(&from->ready[actor / 64], ~bit_of(actor)) & bit_of(actor);
}

// The first actor on the desk from `actor` on, or GRAPH_NONE.
static size_t next_ready(const agenda *shared, const desk *place, size_t actor) {
  for (uint64_t wanted = ~(bit_of(actor) - 1), w = actor / 64; w < shared->words; w++, wanted = UINT64_MAX) {
    uint64_t ready = atomic_load_explicit(&place->ready[w], memory_order_relaxed) & wanted;
    if (ready) return 64 * w + (size_t)__builtin_ctzll(ready);
  }
  return GRAPH_NONE;
}

static void end_idling(const worker *self) {
  agenda *shared = self->job->agenda;
  desk *own = &shared->desks[index_of(self)];
  if (!own->idle_since_ns) return;
  if (own->dozes) atomic_fetch_and(&shared->dozing, ~bit_of(index_of(self)));
  atomic_fetch_and(&shared->idle, ~bit_of(index_of(self)));
  own->idle_since_ns = 0;
  own->dozes = false;
}

static void poke(const instance *self, uint64_t ports, bool surely) {
  const worker *owner = self->worker;
  const agenda *shared = owner->job->agenda;
  if (!self->floats) end_idling(owner);
  const size_t *first = &shared->firsts[self->actor->id];
  for (const neighbour *other = shared->neighbours + first[0]; other < shared->neighbours + first[1]; other++) {
    atomic_uint *status = &shared->entries[other->actor].status;
    if (!(other->ports & ports) || (!surely && atomic_load_explicit(status, memory_order_relaxed))) continue;
    if (!atomic_fetch_or(status, POKED)) put(owner, other->actor);
  }
}

void agenda_poke(const instance *self, uint64_t ports) { poke(self, ports, true); }
void agenda_nudge(const instance *self, uint64_t ports) { poke(self, ports, false); }

// Gives a turn to an actor that was taken from a desk. False if the run is to halt.
static bool attend(worker *self, size_t actor) {
  levada_job *job = self->job;
  instance *taken = &job->instances[actor];
  atomic_uint *status = &job->agenda->entries[actor].status;
  atomic_exchange(status, HELD);
  if (taken->worker != self) cores_hand_over(taken, self);
  turn result = job_stopping(job) || crew_halted(job->crew) ? TURN_HALT : dynamic_turn(taken);
  if (result == TURN_HALT) return false;
  if (result == TURN_DONE) {
    if (atomic_fetch_sub(&job->agenda->unfinished, 1) == 1) crew_wake(job->crew, job_all_workers(job));
  } else if (result == TURN_MOVED) {
    atomic_exchange(status, POKED);
    put(self, actor);
  } else if (atomic_fetch_and(status, ~(unsigned)HELD) & POKED) {
    put(self, actor);
  }
  return true;
}

bool agenda_defer(const instance *self) {
  agenda *shared = self->worker->job->agenda;
  entry *own = &shared->entries[self->actor->id];
  if (atomic_exchange(&own->urged, false)) return false;
  atomic_store(&own->deferred, true);
  if (!atomic_load(&shared->deferred_ns)) atomic_store(&shared->deferred_ns, clock_ns());
  return true;
}

static void urge_deferred(const worker *self) {
  agenda *shared = self->job->agenda;
  if (!atomic_exchange(&shared->deferred_ns, 0)) return;
  for (size_t a = 0; a < self->job->graph->actor_count; a++) {
    entry *each = &shared->entries[a];
    if (!atomic_load(&each->deferred) || !atomic_exchange(&each->deferred, false)) continue;
    atomic_store(&each->urged, true);
    if (!atomic_fetch_or(&each->status, POKED)) put(self, a);
  }
}

// In the order of the graph, so that tokens mostly pass down a chain within one lap.
static turn run_lap(worker *self, desk *own, size_t first) {
  const agenda *shared = self->job->agenda;
  end_idling(self);
  if (self->job->worker_count > 1) atomic_store_explicit(&own->lap_ns, clock_ns(), memory_order_relaxed);
  for (size_t actor = first; actor != GRAPH_NONE; actor = next_ready(shared, own, actor + 1))
    if (take(own, actor) && !attend(self, actor)) return TURN_HALT;
  return TURN_MOVED;
}

// An actor from the desk of a worker that has fallen behind, or GRAPH_NONE.
static size_t steal(const worker *self, uint64_t now_ns) {
  const agenda *shared = self->job->agenda;
  size_t workers = self->job->worker_count;
  uint64_t idle = atomic_load_explicit(&shared->idle, memory_order_relaxed);
  for (size_t i = 1; i < workers; i++) {
    size_t index = (index_of(self) + i) % workers;
    desk *other = &shared->desks[index];
    if (idle & bit_of(index)) continue;
    if (atomic_load_explicit(&other->lap_ns, memory_order_relaxed) + BEHIND_NS > now_ns) continue;
    size_t actor = next_ready(shared, other, 0);
    if (actor != GRAPH_NONE && take(other, actor)) return actor;
  }
  return GRAPH_NONE;
}

// TURN_MOVED when it has been recruited, which renews its patience.
static turn keep_watch(const worker *self, desk *own, uint64_t now_ns) {
  agenda *shared = self->job->agenda;
  uint64_t bit = bit_of(index_of(self));
  if (!own->idle_since_ns) {
    own->idle_since_ns = now_ns;
    atomic_fetch_or(&shared->idle, bit);
  } else if (own->dozes && !(atomic_load(&shared->dozing) & bit)) {
    own->idle_since_ns = now_ns;
    own->dozes = false;
    return TURN_MOVED;
  } else if (!own->dozes && now_ns - own->idle_since_ns > WATCH_NS) {
    own->dozes = true;
    atomic_fetch_or(&shared->dozing, bit);
  }
  return TURN_IDLE;
}

static turn seek_work(worker *self, desk *own) {
  uint64_t now_ns = clock_ns();
  bool looks = !own->idle_since_ns || now_ns >= own->next_look_ns;
  if (looks) own->next_look_ns = now_ns + LOOK_NS;
  size_t actor = looks ? steal(self, now_ns) : GRAPH_NONE;
  if (actor == GRAPH_NONE) {
    turn result = keep_watch(self, own, now_ns);
    agenda *shared = self->job->agenda;
    if (!atomic_load(&shared->deferred_ns) || atomic_load(&shared->idle) != job_all_workers(self->job)) return result;
    urge_deferred(self);
    return TURN_MOVED;
  }
  end_idling(self);
  atomic_store_explicit(&own->lap_ns, now_ns, memory_order_relaxed);
  recruit(self->job); // There may be more where that came from.
  return attend(self, actor) ? TURN_MOVED : TURN_HALT;
}

turn agenda_turn(worker *self, bool busy) {
  agenda *shared = self->job->agenda;
  desk *own = &shared->desks[index_of(self)];
  uint64_t deferred_ns = atomic_load_explicit(&shared->deferred_ns, memory_order_relaxed);
  if (deferred_ns && clock_ns() > deferred_ns + DEFER_NS) urge_deferred(self);
  size_t first = next_ready(shared, own, 0);
  if (first != GRAPH_NONE) return run_lap(self, own, first);
  if (!atomic_load(&shared->unfinished)) return TURN_DONE;
  if (!busy) return seek_work(self, own);
  end_idling(self);
  return TURN_IDLE;
}

void agenda_prepare(levada_job *job) {
  agenda *shared = job->agenda;
  if (!shared) return;
  memset(shared->desks, 0, job->worker_count * sizeof(desk));
  atomic_store(&shared->idle, 0);
  atomic_store(&shared->dozing, 0);
  size_t unfinished = 0;
  for (size_t a = 0; a < job->graph->actor_count; a++) {
    instance *each = &job->instances[a];
    bool fires = each->floats && actor_fires_in(each->actor, job->mode);
    atomic_store(&shared->entries[a].status, fires ? POKED : HELD);
    if (fires) put(each->worker, a);
    unfinished += fires;
  }
  atomic_store(&shared->unfinished, unfinished);
}

// The ends that learn something when tokens move at `port`: its readers, or its writer.
static size_t far_ends(const graph_port *port, graph_port *const **out_ends) {
  *out_ends = port->input ? &port->channel->writer : port->channel->readers;
  return port->input ? 1 : port->channel->reader_count;
}

// One that stands alone among static actors has its worker to itself as a rule, and nothing to gain.
static bool may_float(const levada_job *job, const levada_actor *actor) {
  if (job->plan.fixed || !actor_has(actor, LEVADA_DYNAMIC) || actor_has(actor, LEVADA_CALLER_THREAD)) return false;
  if (actor->roams) return true;
  if (plan_on_accelerator(&job->plan, actor)) return false;
  for (const graph_port *port = actor->ports; port < actor->ports + actor->port_count; port++) {
    graph_port *const *ends = NULL;
    for (size_t count = far_ends(port, &ends), i = 0; i < count; i++)
      if (actor_has(ends[i]->actor, LEVADA_DYNAMIC)) return true;
  }
  return false;
}

// Returns how many it listed.
static size_t list_neighbours(const levada_actor *actor, neighbour *out_list) {
  size_t listed = 0;
  for (size_t p = 0; p < actor->port_count; p++) {
    graph_port *const *ends = NULL;
    for (size_t count = far_ends(&actor->ports[p], &ends), i = 0; i < count; i++) {
      if (!ends[i]->actor->instance->floats) continue;
      size_t at = 0;
      while (at < listed && out_list[at].actor != ends[i]->actor->id) at++;
      if (at == listed) out_list[listed++] = (neighbour){(uint32_t)ends[i]->actor->id};
      out_list[at].ports |= bit_of(p);
    }
  }
  return listed;
}

levada_status agenda_create(levada_job *job, levada_error *error) {
  const levada_graph *graph = job->graph;
  bool any = false;
  for (size_t a = 0; a < graph->actor_count; a++) any |= job->instances[a].floats = may_float(job, graph->actors[a]);
  if (!any) return LEVADA_OK;
  size_t size_bytes = sizeof(agenda) + job->worker_count * sizeof(desk) + graph->actor_count * sizeof(entry);
  agenda *shared = job->agenda = aligned_alloc(CACHE_LINE, size_bytes);
  if (!shared) return fail_memory(error, "an agenda");
  memset(shared, 0, size_bytes);
  shared->words = divide_up(graph->actor_count, 64);
  shared->desks = (desk *)(shared + 1);
  shared->entries = (entry *)(shared->desks + job->worker_count);
  shared->neighbours = calloc(2 * graph->port_count, sizeof(neighbour)); // Each input joins two actors.
  shared->firsts = calloc(graph->actor_count + 1, sizeof(size_t));
  if (!shared->neighbours || !shared->firsts) return fail_memory(error, "an agenda");
  for (size_t a = 0; a < graph->actor_count; a++)
    shared->firsts[a + 1] =
        shared->firsts[a] + list_neighbours(graph->actors[a], shared->neighbours + shared->firsts[a]);
  return LEVADA_OK;
}

void agenda_destroy(agenda *shared) {
  if (!shared) return;
  free(shared->neighbours);
  free(shared->firsts);
  free(shared);
}
