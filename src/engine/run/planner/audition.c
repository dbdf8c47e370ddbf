#include "engine/run/planner/audition.h"

#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "engine/device/cpu/cpu.h"
#include "engine/run/job.h"
#include "engine/run/planner/planned_job.h"
#include "engine/run/planner/survey.h"
#include "engine/run/roamer.h"

#include <stdlib.h>
#include <string.h>

enum {
  TICK_NS = 2000000,
  LEAST_TRIAL_NS = 100000000, // A run with actors on trial lasts this long, and then until each has made a few calls,
  LONGEST_TRIAL_NS = 2000000000,
  TRIAL_CALLS = 3,
};

typedef struct audition {
  const job_brief *brief;
  const levada_settings *options;
  plan plan;
  meter *meters;       // By actor, in the latest run; and so are the next three.
  roaming_case *cases; // One that does not roam is pinned.
  double *seconds;     // NAN where unknown.
  bool *on_trial;
  bool has_trial;
  json_t *warnings, *rehearsal;
  platform_device device; // Its id is empty until one has worked.
  // Of the run in progress, or the latest.
  levada_job *job;
  uint64_t begin_ns, elapsed_ns;
  size_t workers;
  atomic_bool over, cut;
} audition;

static bool has_enough(const audition *self, uint64_t elapsed_ns) {
  if (!self->has_trial) return (double)elapsed_ns > ROAMING_OPEN_NS;
  for (size_t a = 0; a < self->brief->graph->actor_count; a++)
    if (self->on_trial[a] && self->meters[a].calls < TRIAL_CALLS) return elapsed_ns > LONGEST_TRIAL_NS;
  return elapsed_ns > LEAST_TRIAL_NS;
}

static void *keep_time(void *context) {
  audition *self = context;
  while (!atomic_load(&self->over) && !has_enough(self, clock_ns() - self->begin_ns))
    nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
  atomic_store(&self->cut, !atomic_load(&self->over));
  levada_job_stop(self->job);
  return NULL;
}

// With the actors on trial on `device`, which may be null.
static levada_status create_job(audition *self, const platform_device *device, levada_error *error) {
  levada_graph *graph = self->brief->graph;
  plan placed;
  levada_status status = plan_init(&placed, graph, self->options, cpu_cores(), error);
  for (size_t a = 0; status == LEVADA_OK && device && a < graph->actor_count; a++)
    if (self->on_trial[a]) placed.actors[a].device = device->address;
  if (status == LEVADA_OK) plan_share_cores(&placed, graph);
  if (status == LEVADA_OK)
    status = job_create_with(graph, &placed, &(job_extras){.rehearsed = true}, &self->job, error);
  plan_deinit(&placed);
  return status;
}

// Destroys the job.
static levada_status run_job(audition *self, levada_error *error) {
  const levada_graph *graph = self->brief->graph;
  memset(self->meters, 0, graph->actor_count * sizeof *self->meters);
  for (size_t a = 0; a < graph->actor_count; a++) self->job->instances[a].meter = &self->meters[a];
  self->workers = self->job->worker_count;
  atomic_store(&self->over, false);
  self->begin_ns = clock_ns();
  pthread_t timer;
  int cause = thread_start(&timer, keep_time, self);
  levada_status status = cause ? levada_fail(error, LEVADA_NO_MEMORY, "cannot start a thread: %s", strerror(cause))
                               : levada_job_run(self->job, 0, LEVADA_UNTIL_END, error);
  self->elapsed_ns = clock_ns() - self->begin_ns;
  atomic_store(&self->over, true);
  if (!cause) pthread_join(timer, NULL);
  levada_job_destroy(self->job);
  return status == LEVADA_STALLED || status == LEVADA_INTERRUPTED ? LEVADA_OK : status;
}

// A job that is over within one call has only that to show.
static usage usage_on_device(const meter *account) {
  usage warm = meter_read_warm(account);
  return warm.tokens > 0 ? warm : meter_read(account);
}

// The actors that a run would move go together, as they would then. The others are timed only to show why not.
static levada_status try_group(audition *self, const platform_device *device, bool promising, levada_error *error) {
  size_t actors = self->brief->graph->actor_count;
  self->has_trial = false;
  for (size_t a = 0; a < actors; a++) {
    verdict said = self->cases[a].verdict;
    self->on_trial[a] = said > VERDICT_PINNED && (said == VERDICT_PROMISING) == promising;
    self->has_trial |= self->on_trial[a];
  }
  if (!self->has_trial) return LEVADA_OK;
  TRY(create_job(self, device, error));
  TRY(run_job(self, error));
  for (size_t a = 0; a < actors; a++)
    if (self->on_trial[a]) self->cases[a].on_device = usage_on_device(&self->meters[a]);
  return LEVADA_OK;
}

static levada_status try_device(void *context, const platform_device *device, levada_error *error) {
  audition *self = context;
  TRY(try_group(self, device, true, error));
  levada_error cause;
  if (try_group(self, device, false, &cause) == LEVADA_OK) return LEVADA_OK;
  for (size_t a = 0; a < self->brief->graph->actor_count; a++)
    if (self->cases[a].verdict == VERDICT_PROMISING) {
      survey_warn(self->warnings, device->id, "left out for the lighter actors", &cause);
      return LEVADA_OK;
    }
  return levada_fail(error, cause.status, "%s", cause.message);
}

static void hold_trials(audition *self) {
  size_t actors = self->brief->graph->actor_count;
  bool wanted = false;
  for (size_t a = 0; a < actors; a++) wanted |= self->cases[a].verdict > VERDICT_PINNED;
  bool found = wanted && scout_devices(try_device, self, self->warnings, &self->device);
  for (size_t a = 0; a < actors; a++) {
    roaming_case *each = &self->cases[a];
    if (each->verdict != VERDICT_PROMISING) continue;
    each->verdict = found ? roaming_judge(each->on_cpu, each->on_device) : VERDICT_NO_DEVICE;
    if (each->verdict != VERDICT_FASTER) continue;
    self->plan.actors[a].device = self->device.address;
    self->seconds[a] = each->on_cpu.tokens * each->on_device.time_ns / each->on_device.tokens / 1e9;
  }
  plan_share_cores(&self->plan, self->brief->graph);
}

// A failure in mid-run may come of an input that was not given, and the rest of the report is of use without it.
static levada_status rehearse(audition *self, levada_error *error) {
  const levada_graph *graph = self->brief->graph;
  TRY(create_job(self, NULL, error));
  levada_error cause;
  if (run_job(self, &cause) != LEVADA_OK) {
    survey_warn(self->warnings, "the plan", "untimed", &cause);
    return LEVADA_OK;
  }
  bool ended = !atomic_load(&self->cut);
  self->rehearsal = json_pack("{s:f, s:b}", "seconds", (double)self->elapsed_ns / 1e9, "ended", ended);
  for (size_t a = 0; a < graph->actor_count; a++) {
    if (!actor_has(graph->actors[a], LEVADA_DYNAMIC)) continue;
    self->seconds[a] = meter_read(&self->meters[a]).time_ns / 1e9;
    if (plan_on_accelerator(&self->plan, graph->actors[a]))
      self->cases[a].on_device = usage_on_device(&self->meters[a]);
    else
      self->cases[a].on_cpu = meter_read(&self->meters[a]);
  }
  roaming_weigh(self->cases, graph->actor_count, (double)self->elapsed_ns, self->workers, ended ? ROAMING_OPEN_NS : 0);
  hold_trials(self);
  return LEVADA_OK;
}

static void explain(const audition *self, json_t *object) {
  const levada_graph *graph = self->brief->graph;
  json_t *times = json_object(), *trials = json_object();
  double most_seconds = 0;
  for (size_t a = 0; a < graph->actor_count; a++) {
    const levada_actor *actor = graph->actors[a];
    const roaming_case *each = &self->cases[a];
    json_object_set_new(times, actor->name, isnan(self->seconds[a]) ? json_null() : json_real(self->seconds[a]));
    if (self->seconds[a] > most_seconds) {
      most_seconds = self->seconds[a];
      json_object_set_new(object, "bottleneck", json_string(actor->name));
    }
    char id[DEVICE_ID_BYTES];
    device_format(each->verdict == VERDICT_PINNED ? self->plan.actors[a].device : self->device.address, id);
    if (actor->roams)
      json_object_set_new(trials, actor->name, roaming_json(each, each->on_device.tokens > 0 ? id : NULL));
  }
  json_object_set_new(object, "limit", json_null());
  json_object_set_new(object, "predicted_seconds", json_null());
  json_object_set_new(object, "actor_seconds", times);
  json_object_set_new(object, "modelled", json_false());
  json_object_set_new(object, "roaming", trials);
}

static levada_status make_report(audition *self, json_t **out_report, levada_error *error) {
  levada_graph *graph = self->brief->graph;
  TRY(job_check_graph(graph, error));
  TRY(plan_init(&self->plan, graph, self->options, cpu_cores(), error));
  for (size_t a = 0; a < graph->actor_count; a++) {
    bool roams = roamer_fits(graph->actors[a], &self->plan) && !plan_is_pinned(self->options, graph->actors[a]);
    self->cases[a].verdict = roams ? VERDICT_UNTIMED : VERDICT_PINNED;
    self->seconds[a] = NAN;
  }
  if (self->brief->rehearsable) TRY(rehearse(self, error));
  json_t *object = NULL;
  TRY(job_describe_plan(&self->plan, graph, self->brief->identity, &object, error));
  explain(self, object);
  *out_report = json_pack("{s:O, s:[O], s:b, s:O, s:O?}", "plan", object, "candidates", object, "modelled", false,
                          "warnings", self->warnings, "rehearsal", self->rehearsal);
  json_decref(object);
  return *out_report ? LEVADA_OK : fail_memory(error, "a plan");
}

levada_status audition_report(const job_brief *brief, const levada_settings *options, json_t **out_report,
                              levada_error *error) {
  size_t actors = brief->graph->actor_count + 1;
  audition self = {brief,
                   options,
                   .meters = calloc(actors, sizeof(meter)),
                   .cases = calloc(actors, sizeof(roaming_case)),
                   .seconds = calloc(actors, sizeof(double)),
                   .on_trial = calloc(actors, sizeof(bool)),
                   .warnings = json_array()};
  bool made = self.meters && self.cases && self.seconds && self.on_trial && self.warnings;
  levada_status status = made ? make_report(&self, out_report, error) : fail_memory(error, "a plan");
  plan_deinit(&self.plan);
  json_decref(self.warnings);
  json_decref(self.rehearsal);
  free(self.meters);
  free(self.cases);
  free(self.seconds);
  free(self.on_trial);
  return status;
}

levada_status audition_check(const levada_settings *options, levada_error *error) {
  static const char *const keys[] = {"platform", "nodes", "picture"};
  bool verifies = false;
  TRY(settings_truth(options, "verify", &verifies, error));
  const char *refused = verifies ? "verify" : NULL;
  for (size_t i = 0; i < COUNT_OF(keys); i++)
    if (levada_settings_get(options, keys[i])) refused = keys[i];
  if (!refused) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "--%s needs an estimate, and there is none for a job whose rates or length depend on its data",
                     refused);
}
