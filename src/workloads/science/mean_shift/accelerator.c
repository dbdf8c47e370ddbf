// Launches the kernels of mean_shift.cl.
#include "engine/base/error.h"
#include "workloads/science/kit.h"
#include "workloads/science/mean_shift/mean_shift.h"

#include <stdlib.h>

extern const char embedded_mean_shift_rules_cl[], embedded_mean_shift_cl[];

enum { THREADS = 256 };

typedef struct tracker {
  science_kit *kit;
  levada_memory first_boxes, boxes, places, patches, slots, targets;
} tracker;

static levada_status place_patches(tracker *self, const shift_problem *problem, levada_error *error) {
  uint64_t *places = calloc(problem->objects, sizeof *places);
  if (!places) return fail_memory(error, "the boxes");
  for (size_t i = 1; i < problem->objects; i++)
    places[i] = places[i - 1] + shift_patch_pixels(problem, problem->boxes[i - 1]);
  levada_status status = kit_buffer(self->kit, places, problem->objects * sizeof *places, &self->places, error);
  free(places);
  return status;
}

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  tracker *self = state;
  const shift_problem *problem = task->problem;
  science_kit *kit = self->kit = site->kit;
  size_t objects = problem->objects;
  if (!objects) return LEVADA_OK;
  TRY(kit_build(kit, (const char *[]){embedded_mean_shift_rules_cl, embedded_mean_shift_cl, NULL}, error,
                "#define THREADS %d\n", THREADS));
  TRY(kit_buffer(kit, problem->boxes, objects * sizeof(shift_box), &self->first_boxes, error));
  TRY(kit_buffer(kit, NULL, objects * sizeof(shift_box), &self->boxes, error));
  TRY(kit_buffer(kit, NULL, problem->patch_pixels * sizeof(uint16_t), &self->patches, error));
  TRY(kit_buffer(kit, NULL, objects * problem->cells * sizeof(uint16_t), &self->slots, error));
  TRY(kit_buffer(kit, NULL, objects * (problem->cells + 1) * sizeof(uint32_t), &self->targets, error));
  return place_patches(self, problem, error);
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  tracker *self = state;
  const shift_problem *problem = task->problem;
  size_t learnt = call->first_row == 0;
  if (learnt)
    TRY(KIT_LAUNCH(self->kit, "shift_learn", problem->objects, THREADS, error, {call->in_memory}, {call->out_memory},
                   {self->boxes}, {self->places}, {self->patches}, {self->slots}, {self->targets},
                   KIT_VALUE(int, problem->width), KIT_VALUE(int, problem->height), KIT_VALUE(int, problem->channels),
                   KIT_VALUE(int, problem->bins), KIT_VALUE(int, problem->cells), {self->first_boxes}));
  if (call->rows == learnt) return LEVADA_OK;
  return KIT_LAUNCH(self->kit, "shift_follow", problem->objects, THREADS, error, {call->in_memory}, {call->out_memory},
                    {self->boxes}, {self->places}, {self->patches}, {self->slots}, {self->targets},
                    KIT_VALUE(int, problem->width), KIT_VALUE(int, problem->height), KIT_VALUE(int, problem->channels),
                    KIT_VALUE(int, problem->bins), KIT_VALUE(int, problem->cells), KIT_VALUE(int, problem->iterations),
                    KIT_VALUE(int, learnt), KIT_VALUE(int, call->rows));
}

const science_variant mean_shift_on_accelerator = {sizeof(tracker), init, fire};
