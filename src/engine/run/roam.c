#include "engine/run/roam.h"

#include "engine/base/error.h"
#include "engine/run/planner/survey.h"
#include "engine/run/roamer.h"

#include <stdlib.h>
#include <string.h>

enum { REVIEW_NS = 20000000 };

typedef enum phase {
  WATCHING,
  WEIGHING, // One worker is looking at the meters.
  OPENING,  // The thread has the outriders, the device and the warnings, and reads the verdicts.
  OPENED,
  MOVED,
  OVER, // No device works.
} phase;

struct roam {
  levada_job *job;
  size_t count;
  roamer *roamers;
  roaming_case *cases; // As `roamers`.
  double open_ns;
  uint64_t begin_ns, earlier_ns; // When this run began, and how long the earlier ones took.
  _Atomic uint64_t next_review_ns;
  _Atomic phase phase;
  atomic_bool pausing, abandoned;
  bool has_thread;
  pthread_t thread;
  platform_device device;
  json_t *warnings;
};

static levada_status send_outriders(void *context, const platform_device *device, levada_error *error) {
  roam *self = context;
  levada_status status = LEVADA_OK;
  for (size_t i = 0; i < self->count && status == LEVADA_OK; i++) {
    roamer *each = &self->roamers[i];
    if (atomic_load(&self->abandoned))
      status = levada_fail(error, LEVADA_INTERRUPTED, "the job has ended");
    else if (self->cases[i].verdict == VERDICT_PROMISING)
      status = outrider_init(&each->outrider, self->job, each->instance->actor->id, device->address, error);
  }
  for (size_t i = 0; i < self->count && status != LEVADA_OK; i++) outrider_deinit(&self->roamers[i].outrider);
  return status;
}

// Brings every actor back, for good.
static void give_up(roam *self) {
  for (size_t i = 0; i < self->count; i++) {
    verdict *said = &self->cases[i].verdict;
    if (*said == VERDICT_PROMISING || *said == VERDICT_FASTER) *said = VERDICT_NO_DEVICE;
    roamer_return(&self->roamers[i]);
  }
  atomic_store(&self->phase, OVER);
}

static void *open_device(void *context) {
  roam *self = context;
  if (scout_devices(send_outriders, self, self->warnings, &self->device))
    atomic_store(&self->phase, OPENED);
  else
    give_up(self);
  return NULL;
}

static void review(roam *self) {
  uint64_t now_ns = clock_ns();
  phase expected = WATCHING;
  if (now_ns < atomic_load(&self->next_review_ns) || !atomic_compare_exchange_strong(&self->phase, &expected, WEIGHING))
    return;
  atomic_store(&self->next_review_ns, now_ns + REVIEW_NS);
  for (size_t i = 0; i < self->count; i++) self->cases[i].on_cpu = meter_read(&self->roamers[i].at_home);
  double elapsed_ns = (double)(self->earlier_ns + now_ns - self->begin_ns);
  bool opens = roaming_weigh(self->cases, self->count, elapsed_ns, self->job->worker_count, self->open_ns);
  atomic_store(&self->phase, opens ? OPENING : WATCHING);
  if (!opens) return;
  self->has_thread = thread_start(&self->thread, open_device, self) == 0;
  if (!self->has_thread) give_up(self);
}

// Whether an actor that is away must come back.
static bool loses(const roamer *away, roaming_case *trial) {
  trial->on_device = meter_read_warm(&away->abroad);
  if (trial->verdict == VERDICT_PROMISING && roaming_has_sample(trial->on_device))
    trial->verdict = roaming_judge(trial->on_cpu, trial->on_device);
  return trial->verdict == VERDICT_SLOWER;
}

bool roam_observe(instance *actor) {
  roamer *own = actor->roamer;
  roam *self = actor->worker->job->roam;
  phase now = atomic_load(&self->phase);
  if (now == WATCHING) review(self);
  if (now >= MOVED && !own->home) actor->meter = NULL;
  bool pauses = own->home ? loses(own, &self->cases[own - self->roamers]) : now == OPENED;
  if (pauses) atomic_store(&self->pausing, true);
  return pauses;
}

void roam_excuse(instance *actor) {
  if (!actor->roamer->home) return;
  worker *owner = actor->worker;
  actor->roamer->failure = owner->error;
  owner->error.status = LEVADA_OK;
  atomic_store(&owner->job->roam->pausing, true);
}

bool roam_is_pausing(const roam *self) { return self && atomic_load(&self->pausing); }

static levada_status depart(roam *self, levada_error *error) {
  atomic_store(&self->phase, MOVED);
  for (size_t i = 0; i < self->count; i++) {
    roamer *each = &self->roamers[i];
    self->cases[i].on_cpu = meter_read(&each->at_home);
    if (self->cases[i].verdict == VERDICT_PROMISING && !instance_finished(each->instance)) roamer_leave(each);
  }
  for (roamer *each = self->roamers; each < self->roamers + self->count; each++)
    if (each->home) TRY(roamer_connect(each, error));
  return LEVADA_OK;
}

static levada_status move(roam *self, levada_error *error) {
  if (atomic_exchange(&self->pausing, false) && atomic_load(&self->phase) == OPENED) TRY(depart(self, error));
  for (size_t i = 0; i < self->count; i++) {
    roamer *each = &self->roamers[i];
    if (!each->home) continue;
    if (each->failure.status != LEVADA_OK)
      return levada_fail(error, each->failure.status, "actor '%s': %s", each->instance->actor->name,
                         each->failure.message);
    if (self->cases[i].verdict == VERDICT_SLOWER)
      roamer_return(each);
    else
      TRY(roamer_brief(each, error)); // Its state may have been loaded since.
  }
  return LEVADA_OK;
}

void roam_begin_run(roam *self) {
  levada_error cause;
  if (move(self, &cause) != LEVADA_OK) {
    survey_warn(self->warnings, self->device.id, "left out", &cause);
    give_up(self);
  }
  self->begin_ns = clock_ns();
}

void roam_end_run(roam *self) { self->earlier_ns += clock_ns() - self->begin_ns; }

void roam_annotate(roam *self, json_t *object) {
  if (atomic_load(&self->phase) < OPENED) return;
  json_t *trials = json_object(), *names = json_object_get(object, "devices");
  const char *id = *self->device.id ? self->device.id : NULL;
  if (id) json_object_del(names, id);
  for (size_t i = 0; i < self->count; i++) {
    const roamer *each = &self->roamers[i];
    const levada_actor *actor = each->instance->actor;
    size_t team = each->home ? 1 : self->job->plan.actors[actor->id].team;
    json_object_set_new(json_object_get(object, "placement"), actor->name, json_string(each->home ? id : "cpu"));
    json_object_set_new(json_object_get(object, "teams"), actor->name, json_integer((json_int_t)team));
    if (each->home) json_object_set_new(names, id, json_string(self->device.name));
    json_object_set_new(trials, actor->name, roaming_json(&self->cases[i], each->abroad.calls ? id : NULL));
  }
  json_object_set_new(object, "roaming", trials);
  if (json_array_size(self->warnings)) json_object_set(object, "warnings", self->warnings);
}

static bool is_free(const levada_job *job, const levada_settings *options, const instance *each) {
  return each->floats && each->variant == each->actor->type->cpu && roamer_fits(each->actor, &job->plan) &&
         !plan_is_pinned(options, each->actor);
}

levada_status roam_create(levada_job *job, const levada_settings *options, double open_ns, levada_error *error) {
  size_t count = 0;
  instance *end = job->instances + job->graph->actor_count;
  for (const instance *each = job->instances; each < end; each++) count += is_free(job, options, each);
  if (!count) return LEVADA_OK;
  roam *self = job->roam = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "a plan");
  self->job = job;
  self->open_ns = open_ns;
  self->roamers = aligned_alloc(CACHE_LINE, count * sizeof *self->roamers);
  self->cases = calloc(count, sizeof *self->cases);
  self->warnings = json_array();
  if (!self->roamers || !self->cases || !self->warnings) return fail_memory(error, "a plan");
  memset(self->roamers, 0, count * sizeof *self->roamers);
  for (instance *each = job->instances; each < end; each++) {
    if (!is_free(job, options, each)) continue;
    each->roamer = &self->roamers[self->count++];
    each->roamer->instance = each;
    each->meter = &each->roamer->at_home;
  }
  return LEVADA_OK;
}

void roam_finish(roam *self) {
  if (!self) return;
  atomic_store(&self->abandoned, true);
  if (self->has_thread) pthread_join(self->thread, NULL);
  for (roamer *each = self->roamers; each < self->roamers + self->count; each++) {
    if (each->outrider.instance.queue) queue_finish(each->outrider.instance.queue, NULL);
    roamer_return(each);
  }
}

void roam_destroy(roam *self) {
  if (!self) return;
  for (size_t i = 0; i < self->count; i++) outrider_deinit(&self->roamers[i].outrider);
  json_decref(self->warnings);
  free(self->roamers);
  free(self->cases);
  free(self);
}
