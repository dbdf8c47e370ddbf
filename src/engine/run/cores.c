#include "engine/run/cores.h"

#include "engine/base/error.h"
#include "engine/run/coordinator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { REVIEW_NS = 20000000 };

// Twice the time that a worker has been busy. While it is, the time at which it began is taken off, and 1 is added.
typedef struct stopwatch {
  _Alignas(CACHE_LINE) _Atomic uint64_t word;
} stopwatch;

struct job_cores {
  team_pool *pool;
  size_t own_track;
  _Atomic uint64_t next_review_ns;
  atomic_size_t bottleneck;
  atomic_uint era;                           // Counts the changes of the bottleneck.
  _Alignas(CACHE_LINE) pthread_mutex_t lock; // Guards the next three, and changes to an instance's `granted`.
  coordinator policy;
  size_t allotted[PLAN_MAX_WORKERS];
  uint64_t reviewed_ns[PLAN_MAX_WORKERS]; // The stopwatches at the latest review.
  stopwatch watches[PLAN_MAX_WORKERS];
};

static size_t index_of(const worker *self) { return (size_t)(self - self->job->workers); }

static uint64_t busy_ns(const stopwatch *watch, uint64_t now_ns) {
  uint64_t word = atomic_load_explicit(&watch->word, memory_order_relaxed);
  return (word & 1 ? word + 2 * now_ns : word) / 2;
}

// Writes "WHO WHAT COUNT" on the coordinator's track.
static void note(const levada_job *job, const char *who, const char *what, size_t count) {
  char text[200];
  snprintf(text, sizeof text, "%s %s %zu", who, what, count);
  uint64_t now_ns = clock_ns();
  trace_event(job->trace, job->cores->own_track, text, now_ns, now_ns, 0);
}

static void apply(const levada_job *job) {
  job_cores *shared = job->cores;
  const coordinator *policy = &shared->policy;
  team_allot(shared->pool, policy->owned);
  for (size_t w = 0; job->trace && !job->plan.fixed && w < job->worker_count; w++) {
    if (shared->allotted[w] == policy->owned[w]) continue;
    char who[32];
    snprintf(who, sizeof who, "worker %zu:", w);
    note(job, who, "helpers", shared->allotted[w] = policy->owned[w]);
  }
  if (atomic_exchange(&shared->bottleneck, policy->bottleneck) == policy->bottleneck) return;
  atomic_fetch_add(&shared->era, 1);
  if (job->trace) note(job, "bottleneck:", "worker", policy->bottleneck);
}

static void review(const levada_job *job) {
  job_cores *shared = job->cores;
  if (pthread_mutex_trylock(&shared->lock) != 0) return;
  uint64_t now_ns = clock_ns();
  if (now_ns >= atomic_load(&shared->next_review_ns)) {
    atomic_store(&shared->next_review_ns, now_ns + REVIEW_NS);
    double busy[PLAN_MAX_WORKERS];
    for (size_t w = 0; w < job->worker_count; w++) {
      uint64_t total_ns = size_max(busy_ns(&shared->watches[w], clock_ns()), shared->reviewed_ns[w]);
      busy[w] = (double)(total_ns - shared->reviewed_ns[w]);
      shared->reviewed_ns[w] = total_ns;
    }
    coordinator_review(&shared->policy, busy);
    apply(job);
  }
  pthread_mutex_unlock(&shared->lock);
}

static size_t helpers_wanted(const worker *self) {
  size_t size = 1;
  for (const instance *each = self->job->instances; each < self->job->instances + self->job->graph->actor_count; each++)
    if (each->worker == self) size = size_max(size, each->granted);
  return size - 1;
}

static void resize(instance *self, size_t size) {
  const levada_job *job = self->worker->job;
  pthread_mutex_lock(&job->cores->lock);
  self->granted = size;
  if (job->trace) {
    char who[160];
    snprintf(who, sizeof who, "%s:", self->actor->name);
    note(job, who, "team", size);
  }
  coordinator_request(&job->cores->policy, index_of(self->worker), helpers_wanted(self->worker));
  apply(job);
  pthread_mutex_unlock(&job->cores->lock);
}

void cores_hand_over(instance *self, worker *to) {
  const levada_job *job = to->job;
  const worker *from = self->worker;
  atomic_store_explicit(&self->worker, to, memory_order_release);
  if (self->granted == 1 || job->plan.cores <= job->worker_count) return;
  pthread_mutex_lock(&job->cores->lock);
  coordinator_request(&job->cores->policy, index_of(from), helpers_wanted(from));
  coordinator_request(&job->cores->policy, index_of(to), helpers_wanted(to));
  apply(job);
  pthread_mutex_unlock(&job->cores->lock);
}

void cores_claim(instance *self) {
  if (self->most > self->granted) resize(self, self->most);
}

void cores_release(instance *self) {
  if (self->granted > 1) resize(self, 1);
}

void cores_observe(instance *self, uint64_t begin_ns, size_t firings) {
  const levada_job *job = self->worker->job;
  job_cores *shared = job->cores;
  if (self->tiles > self->widest) {
    self->widest = self->tiles;
    governor_limit(&self->governor, size_min(self->most, self->widest));
  }
  if (begin_ns && self->tiles) {
    uint64_t now_ns = clock_ns();
    governor_observe(&self->governor, now_ns - begin_ns, firings);
    if (job->worker_count > 1 && now_ns >= atomic_load(&shared->next_review_ns)) review(job);
    unsigned era = atomic_load(&shared->era);
    if (era != self->era && atomic_load(&shared->bottleneck) == index_of(self->worker))
      governor_encourage(&self->governor);
    self->era = era;
  }
  size_t size = self->widest ? governor_size(&self->governor) : 1;
  if (size != self->granted) resize(self, size);
}

void cores_run(instance *self, size_t size, size_t tiles, levada_task *task, void *context) {
  self->worker->firing = self->actor->name;
  team_run(self->worker->job->cores->pool, index_of(self->worker), size, tiles, task, context);
}

bool cores_may_lend(const worker *self) {
  const job_cores *shared = self->job->cores;
  size_t bottleneck = shared ? atomic_load(&shared->bottleneck) : COORDINATOR_NOBODY;
  return bottleneck != COORDINATOR_NOBODY && bottleneck != index_of(self);
}

// Waiting for a device counts as busy, but the time that is lent does not.
bool cores_lend_briefly(worker *self) {
  job_cores *shared = self->job->cores;
  uint64_t begin_ns = clock_ns();
  if (!team_lend(shared->pool, index_of(self), 1)) return false;
  if (!self->resting) atomic_fetch_sub(&shared->watches[index_of(self)].word, 2 * (clock_ns() - begin_ns));
  return true;
}

static void set_resting(worker *self, bool resting) {
  job_cores *shared = self->job->cores;
  self->resting = resting;
  team_rest(shared->pool, index_of(self), resting);
  stopwatch *watch = &shared->watches[index_of(self)];
  uint64_t now_ns = clock_ns(), word = 2 * busy_ns(watch, now_ns);
  atomic_store_explicit(&watch->word, resting ? word : word - 2 * now_ns + 1, memory_order_relaxed);
}

void cores_end_rest(worker *self) { set_resting(self, false); }

static void rest(void *context, size_t member) {
  worker *self = &((levada_job *)context)->workers[member];
  if (!self->resting) set_resting(self, true);
}

static bool lend(void *context, size_t member) {
  return team_lend(((levada_job *)context)->cores->pool, member, SIZE_MAX);
}

crew_leisure cores_leisure(levada_job *job) { return job->cores ? (crew_leisure){rest, lend} : (crew_leisure){0}; }

static void rouse(void *context, size_t member) { crew_nudge(((levada_job *)context)->crew, (uint64_t)1 << member); }

static void trace_member(void *context, size_t thread, size_t leader, uint64_t begin_ns, uint64_t end_ns) {
  const levada_job *job = context;
  trace_event(job->trace, job->workers[0].track + thread, job->workers[leader].firing, begin_ns, end_ns, 0);
}

size_t cores_most(const levada_job *job, const levada_actor *actor) {
  if (plan_on_accelerator(&job->plan, actor) || !plan_may_share(actor)) return 1;
  size_t most = size_min(size_max(job->plan.cores, 1), PLAN_MAX_TEAM);
  return job->plan.fixed ? size_min(job->plan.actors[actor->id].team, most) : most;
}

// Fills in the helpers that each worker starts with, and returns the most that all could ever use.
static size_t count_helpers(const levada_job *job, size_t *wanted) {
  size_t most[PLAN_MAX_WORKERS] = {0}, total = 0;
  for (size_t a = 0; a < job->graph->actor_count; a++) {
    const plan_actor *place = &job->plan.actors[a];
    size_t size = cores_most(job, job->graph->actors[a]);
    most[place->worker] = size_max(most[place->worker], size - 1);
    wanted[place->worker] = size_max(wanted[place->worker], size_min(size, place->team) - 1);
  }
  for (size_t w = 0; w < job->worker_count; w++) total += most[w];
  return total;
}

static void add_tracks(levada_job *job, size_t threads) {
  for (size_t thread = 0; job->trace && thread < threads; thread++) {
    char name[32];
    snprintf(name, sizeof name, "core %zu", thread);
    size_t track = trace_track(job->trace, name);
    if (thread < job->worker_count) job->workers[thread].track = track;
  }
}

levada_status cores_create(levada_job *job, levada_error *error) {
  size_t workers = job->worker_count, wanted[PLAN_MAX_WORKERS] = {0}, useful = count_helpers(job, wanted);
  size_t helpers = size_min(useful, size_max(job->plan.cores, workers) - workers);
  add_tracks(job, workers + helpers);
  if (!useful) return LEVADA_OK;
  job_cores *shared = job->cores = aligned_alloc(CACHE_LINE, sizeof *shared);
  if (!shared) return fail_memory(error, "the coordinator");
  memset(shared, 0, sizeof *shared);
  pthread_mutex_init(&shared->lock, NULL);
  atomic_init(&shared->bottleneck, COORDINATOR_NOBODY);
  if (job->trace && !job->plan.fixed) shared->own_track = trace_track(job->trace, "coordinator");
  TRY(team_pool_create(workers, helpers, (team_hooks){job->trace ? trace_member : NULL, rouse, job}, &shared->pool,
                       error));
  for (size_t w = 0; workers > 1 && w < workers; w++) rest(job, w);
  coordinator_init(&shared->policy, workers, helpers, wanted);
  apply(job);
  return LEVADA_OK;
}

void cores_destroy(job_cores *shared) {
  if (!shared) return;
  team_pool_destroy(shared->pool);
  pthread_mutex_destroy(&shared->lock);
  free(shared);
}
