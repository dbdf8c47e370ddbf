// Making the programs of a stage.
#include "engine/base/error.h"
#include "engine/run/stage.h"

#include <stdlib.h>

enum {
  MOST_REPEATS = 16,
  UNROLLED_WEIGHT = 256,
  RECORDED_WEIGHT = 4096, // For one mode. It bounds the time that recording adds to the start of a job.
};

// Where feedback rules out a batch, iterations can still share recordings.
static levada_status unroll(stage *self, size_t mode, const pass *once, levada_error *error) {
  stage_mode *code = &self->modes[mode];
  size_t weight = program_weight(&code->programs[0]), repeats = MOST_REPEATS;
  while (repeats > 1 && (repeats * weight > UNROLLED_WEIGHT || repeats * once->step_count > RECORDED_WEIGHT))
    repeats /= 2;
  if (code->program_count > 1 || !weight || code->programs[0].crosses || repeats == 1) return LEVADA_OK;
  return program_init(&code->programs[code->program_count++], self->worker, mode, once, repeats, error);
}

static levada_status build_mode(stage *self, size_t mode, const schedule_mode *passes, levada_error *error) {
  stage_mode *code = &self->modes[mode];
  for (size_t i = 0; i < passes->pass_count; i++)
    TRY(program_init(&code->programs[code->program_count++], self->worker, mode, &passes->passes[i], 1, error));
  if (!code->program_count || self->worker->job->unrecorded) return LEVADA_OK;
  TRY(unroll(self, mode, &passes->passes[0], error));
  size_t budget = RECORDED_WEIGHT;
  for (size_t i = 0; i < code->program_count; i++) {
    levada_status status = program_record(&code->programs[i], self->worker, &budget);
    if (status != LEVADA_OK) return levada_fail(error, status, "%s", self->worker->error.message);
  }
  return LEVADA_OK;
}

levada_status stage_create(levada_job *job, size_t index, stage **out_stage, levada_error *error) {
  const schedule_stage *planned = &job->schedule.stages[index];
  size_t members = 0;
  for (size_t a = 0; a < job->graph->actor_count; a++) members += job->schedule.stage_of[a] == index;
  stage *self = *out_stage = calloc(1, sizeof *self);
  if (self) self->members = calloc(members + 1, sizeof(instance *));
  if (!self || !self->members) return fail_memory(error, "a stage");
  self->worker = &job->workers[planned->worker];
  self->frontier = planned->shares_region ? &job->frontiers[planned->region] : NULL;
  self->atomic = planned->atomic;
  for (size_t a = 0; a < job->graph->actor_count; a++) {
    if (job->schedule.stage_of[a] != index) continue;
    self->members[self->member_count++] = &job->instances[a];
    self->has_rings |= job->instances[a].has_rings;
    self->has_accelerators |= job->instances[a].queue->accelerator;
  }
  self->worker->feeds |= self->has_accelerators && self->frontier;
  for (size_t mode = 0; mode < job->graph->modes; mode++) TRY(build_mode(self, mode, &planned->modes[mode], error));
  return LEVADA_OK;
}

void stage_destroy(stage *self) {
  if (!self) return;
  for (size_t mode = 0; mode < LEVADA_MAX_MODES; mode++)
    for (size_t i = 0; i < self->modes[mode].program_count; i++) program_deinit(&self->modes[mode].programs[i]);
  free(self->members);
  free(self);
}
