// The parts of a job that the files of this folder share.
#ifndef LEVADA_RUN_RUNTIME_H
#define LEVADA_RUN_RUNTIME_H

#include "engine/plan/schedule.h"
#include "engine/run/crew.h"
#include "engine/run/governor.h"
#include "engine/run/meter.h"
#include "engine/run/queue.h"
#include "engine/run/ring.h"
#include "engine/run/team.h"

typedef struct agenda agenda;
typedef struct job_cores job_cores;
typedef struct roam roam;
typedef struct roamer roamer;
typedef struct instance instance;
typedef struct stage stage;
typedef struct crossing crossing;

// One copy of a channel's tokens.
typedef struct site {
  levada_memory memory;
  char *host;          // Null if the host cannot reach it.
  queue *queue;        // The accelerator that reaches it, or null. With `host` too, the memory is mapped.
  struct site *source; // New tokens are copied from there; null where the writer puts them.
  uint64_t mark;       // Mapped memory is the host's once its queue has passed this mark.
  bool read;           // An actor reads here. Other sites only pass tokens on.
  bool owned;
} site;

typedef struct channel {
  const graph_channel *graph;
  storage storage;
  ring *ring;
  site *sites; // Without a ring. A source comes before the sites that it feeds.
  size_t site_count;
  site view;           // The writer's own memory.
  crossing *crossings; // The ends of its ring that are on accelerators.
} channel;

// A port as it runs.
typedef struct endpoint {
  const graph_port *port;
  channel *channel;
  site *site;
  ring *ring;
  ring_end *end;
  crossing *crossing; // For an accelerator at a ring.
  size_t portion;     // The most that a dynamic actor is shown at first, so that the other end can work meanwhile.
  size_t in_flight;   // Tokens that the actor has moved and the ring has not, since the device is not done with them.
  size_t waiting;     // While its stage drains: the tokens for this input.
} endpoint;

// One thread's share of the job.
typedef struct worker {
  levada_job *job;
  queue *queues;
  struct unit {
    stage *stage;
    instance *dynamic;
    bool done;
  } * units;
  size_t unit_count;
  bool feeds;                // One of its stages has an accelerator, and shares its region with other stages.
  bool branches;             // It has several queues on one accelerator.
  crossing *in_flight;       // Those of its ring ports that have tokens in flight.
  uint64_t waiting_since_ns; // When it came to have nothing to do but wait for them; else 0.
  size_t track;
  bool flushed;
  bool resting;       // Its core is on loan to the other workers' teams.
  const char *firing; // The actor that its team is helping.
  levada_error error; // Its status is LEVADA_OK until something fails.
} worker;

// An actor as it runs.
struct instance {
  _Alignas(CACHE_LINE) levada_actor *actor;
  const levada_variant *variant;
  void *state;
  _Atomic(worker *) worker;
  queue *queue;
  queue *own_queue; // For one that roams and is planned on an accelerator, which shares no worker's.
  endpoint *ports;
  uint64_t peers; // The other workers whose units are at the ends of its channels.
  bool floats;    // It is no worker's unit, and any may call it (agenda.h).
  bool created, has_rings;
  bool plain; // A call needs nothing around it.
  atomic_bool finished;
  governor governor;
  size_t most, granted;  // The largest team that it may get, and the one that the coordinator knows of.
  size_t team_size;      // For the call in progress; 0 outside one.
  size_t tiles, widest;  // The most tiles in a phase of the latest call, and of any; 0 if none had several.
  unsigned era;          // Of the bottleneck, as it last saw it.
  levada_span *spans;    // A dynamic actor's.
  levada_outcome excuse; // Why a dynamic actor last could not go on,
  uint64_t excuse_sum;   // and a sum of what it then saw.
  meter *meter;          // Null unless a dynamic actor's calls are being timed.
  roamer *roamer;        // Null unless it may change device.
};

// Where the stages of a region may run to.
typedef struct frontier {
  _Alignas(CACHE_LINE) _Atomic uint64_t word;
} frontier;

struct levada_job {
  levada_graph *graph;
  plan plan;
  schedule schedule;
  trace *trace;
  crew *crew;
  job_cores *cores; // Null when no actor can use a team.
  agenda *agenda;   // Null when no actor floats.
  roam *roam;       // Null when none may change device.
  worker *workers;
  size_t worker_count;
  instance *instances;    // By actor.
  channel *channels;      // By channel.
  levada_buffer **arenas; // As `schedule.arena_bytes`.
  stage **stages;
  frontier *frontiers;         // By region.
  struct job_account *account; // Null when it was given its plan.
  bool dynamic, failed, unrecorded;
  bool rehearsed, committed;
  bool interrupted;        // Its latest run was.
  atomic_size_t unflushed; // While it commits: the workers that have yet to flush their actors.
  bool joined;             // Its graph is one that it made of several copies, and owns.
  atomic_bool stop;
  size_t mode; // Of the current or latest run.
  uint64_t iterations;
};

static inline bool job_stopping(const levada_job *job) {
  return atomic_load_explicit(&job->stop, memory_order_relaxed);
}

static inline uint64_t job_all_workers(const levada_job *job) { return UINT64_MAX >> (64 - job->worker_count); }

static inline bool instance_finished(const instance *self) {
  return atomic_load_explicit(&self->finished, memory_order_relaxed);
}

#endif
