#include "workloads/science/frame/trial.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/run/job.h"
#include "engine/run/planner/stopwatch.h"
#include "workloads/science/frame/wiring.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct trial {
  const trial_request *request;
  size_t copies;
  levada_flow *flow;
  levada_job *job;
  science_task *tasks[TRIAL_MOST_COPIES];
  array_sink *sinks[TRIAL_MOST_COPIES];
  char names[TRIAL_MOST_COPIES][3][32];
} trial;

levada_status science_make_array(const levada_shape *shape, array *out_array, levada_error *error) {
  size_t size_bytes = 0;
  *out_array = (array){{*shape}, shape_bytes(shape, &size_bytes) ? calloc(size_bytes + 1, 1) : NULL};
  return out_array->data ? LEVADA_OK : fail_memory(error, "a sample");
}

levada_status science_set(science_sample *sample, const char *key, double value, levada_error *error) {
  text number = {0};
  text_append(&number, "%.17g", value);
  levada_status status =
      number.failed ? fail_memory(error, key) : levada_settings_set(sample->settings, key, number.data, error);
  text_deinit(&number);
  return status;
}

levada_status science_sample_init(science_sample *sample, const science_app *app, double scale, uint64_t seed,
                                  levada_error *error) {
  *sample = (science_sample){0};
  TRY(levada_settings_create(&sample->settings, error));
  return app->sample(scale, seed, sample, error);
}

void science_sample_deinit(science_sample *sample) {
  free(sample->in.data);
  for (size_t t = 0; t < SCIENCE_MOST_TABLES; t++) free(sample->tables[t].value.data);
  levada_settings_destroy(sample->settings);
}

static levada_status add_copy(trial *self, size_t copy, levada_error *error) {
  const science_sample *sample = self->request->sample;
  const char *const roles[] = {"read", self->request->app->type.name, "write"};
  char(*names)[32] = self->names[copy];
  for (size_t i = 0; i < COUNT_OF(roles); i++) snprintf(names[i], sizeof names[i], "%s-%zu", roles[i], copy);
  array_outlet taken, made;
  TRY(wiring_open(self->flow, names[0], NULL, &sample->in, &taken, error));
  taken.source->repeats = true;
  TRY(wiring_add_app(self->flow, names[1], self->request->app, sample->settings, sample->tables, &taken, &made, error));
  TRY(wiring_add_sink(self->flow, names[2], NULL, &made, &self->sinks[copy], error));
  science_task *task = self->tasks[copy] = made.task;
  task->frame->timed = copy == 0;
  self->sinks[copy]->data = science_allocate(task, array_elements(&task->out) * array_element_bytes(&task->out));
  return self->sinks[copy]->data ? LEVADA_OK : fail_memory(error, "a result");
}

static levada_status judge(const trial *self, double *out_error, levada_error *error) {
  const science_app *app = self->request->app;
  science_task *task = self->tasks[0];
  void *in = self->request->sample->in.data, *given = in;
  if (!cast_keeps(&task->frame->cast)) {
    in = science_allocate(task, array_elements(&task->in) * array_element_bytes(&task->in));
    if (!in) return fail_memory(error, "a sample");
    TRY(cast_run(&task->frame->cast, NULL, given, in, 0, array_elements(&task->in), error));
  }
  bool fast = device_uses(levada_actor_device(self->flow->graph->actors[1]), FEATURE_FAST_MATH);
  double tolerance = fast ? app->fast_tolerance : app->tolerance;
  size_t out_bytes = array_elements(&task->out) * array_element_bytes(&task->out);
  for (size_t copy = 0; copy < self->copies; copy++) {
    if (copy && memcmp(self->sinks[copy]->data, self->sinks[0]->data, out_bytes) == 0) continue;
    TRY(app->judge(task, in, self->sinks[copy]->data, out_error, error));
    if (!(*out_error <= tolerance))
      return levada_fail(error, LEVADA_FAILED, "its result is wrong: the %s is %.3g, and may be at most %.3g",
                         app->error_name, *out_error, tolerance);
  }
  return LEVADA_OK;
}

static levada_status run(trial *self, trial_result *result, levada_error *error) {
  const trial_request *request = self->request;
  for (size_t copy = 0; copy < self->copies; copy++) TRY(add_copy(self, copy, error));
  uint64_t begin_ns = clock_ns();
  TRY(levada_job_create(self->flow->graph, request->options, &self->job, error));
  const science_task *task = self->tasks[0];
  *result = (trial_result){(double)(clock_ns() - begin_ns) / 1e9, .work = task->work, .items = task->items};
  snprintf(result->device, sizeof result->device, "%s", job_actor_device(self->job, 1)->id);
  array_stream in = task_in(task);
  TRY(levada_job_run(self->job, 0, array_stream_tokens(&in), error));
  if (!request->unjudged) TRY(judge(self, &result->error, error));
  double seconds[TRIAL_MOST_REPEATS], actor_seconds[TRIAL_MOST_REPEATS];
  size_t repeats = size_min(request->repeats, TRIAL_MOST_REPEATS);
  for (size_t i = 0; i < repeats; i++) {
    begin_ns = clock_ns();
    TRY(levada_job_run(self->job, 0, array_stream_tokens(&in), error));
    seconds[i] = (double)(clock_ns() - begin_ns) / 1e9;
    actor_seconds[i] = task->frame->seconds;
  }
  if (!repeats) return LEVADA_OK;
  result->seconds = median_of(seconds, repeats);
  result->actor_seconds = median_of(actor_seconds, repeats);
  return LEVADA_OK;
}

levada_status science_trial(const trial_request *request, trial_result *out_result, levada_error *error) {
  *out_result = (trial_result){0};
  trial self = {request, size_min(size_max(request->copies, 1), TRIAL_MOST_COPIES)};
  TRY(flow_create(&self.flow, error));
  self.flow->unnamed = true;
  levada_status status = flow_explain(self.flow, run(&self, out_result, error), error);
  levada_job_destroy(self.job);
  levada_flow_destroy(self.flow);
  return status;
}
