#include "engine/base/error.h"
#include "workloads/science/label/forest.h"
#include "workloads/science/label/label.h"

#include <stdlib.h>

typedef struct labeller {
  forest forest;
  const band_code *packer;
  band foreground;
  uint64_t *bits;
  uint64_t components;
  const science_call *call;
} labeller;

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  labeller *self = state;
  const label_problem *problem = task->problem;
  TRY(forest_init(&self->forest, problem->frames, problem->height, problem->width, problem->diagonal, site->isa,
                  error));
  self->packer = SIMD_PICK(band_code, site->isa);
  self->foreground = band_not_zero(LEVADA_U8);
  self->bits = malloc(problem->frames * problem->height * self->forest.words * sizeof *self->bits);
  return self->bits ? LEVADA_OK : fail_memory(error, "the bits of an image");
}

static void deinit(void *state) {
  labeller *self = state;
  forest_deinit(&self->forest);
  free(self->bits);
}

static void link_strip(void *context, size_t index) {
  labeller *self = context;
  const forest *trees = &self->forest;
  forest_strip *strip = trees->strips + index;
  self->packer->pack(&self->foreground, (const uint8_t *)self->call->in + strip->first_row * trees->width, trees->width,
                     strip->rows, self->bits + strip->first_row * trees->words);
  trees->code->link(trees, strip, self->bits, NULL);
}

static void paint_strip(void *context, size_t index) {
  labeller *self = context;
  self->forest.code->paint(&self->forest, self->forest.strips + index, self->bits, self->call->out);
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  (void)error;
  labeller *self = state;
  size_t frames = label_frames(task, call), strips = frames * self->forest.frame_strips;
  if (call->first_row == 0) self->components = 0;
  self->call = call;
  levada_actor_parallel(call->actor, strips, link_strip, self);
  self->components += forest_number(&self->forest, call->actor, frames, self->bits);
  levada_actor_parallel(call->actor, strips, paint_strip, self);
  return LEVADA_OK;
}

static levada_status finish(void *state, const science_task *task, levada_error *error) {
  (void)error;
  label_report(task, ((labeller *)state)->components);
  return LEVADA_OK;
}

const science_variant label_on_cpu = {sizeof(labeller), init, fire, finish, deinit};
