#include "workloads/rl/layout.h"

#include "engine/base/error.h"

#include <stdlib.h>
#include <string.h>

levada_status rl_layout_init_flat(rl_layout *layout, size_t observations, size_t actions, levada_error *error) {
  rl_part *part = malloc(sizeof *part);
  if (!part) return fail_memory(error, "an observation's layout");
  *part = (rl_part){.kind = RL_BOX, .rank = 1, .shape = {observations}, .values = observations, .floats = observations};
  *layout = (rl_layout){.count = 1, .parts = part, .frames = 1, .action_rank = actions > 0, .action_shape = {actions}};
  return LEVADA_OK;
}

void rl_layout_deinit(rl_layout *layout) {
  for (rl_part *part = layout->parts; part && part < layout->parts + layout->count; part++) {
    free(part->key);
    free(part->counts);
    free(part->starts);
  }
  free(layout->parts);
  *layout = (rl_layout){0};
}

levada_status rl_layout_stack(rl_layout *layout, size_t frames, levada_error *error) {
  for (rl_part *part = layout->parts; part < layout->parts + layout->count; part++) {
    if (part->kind != RL_BOX || part->rank == 0)
      return levada_fail(error, LEVADA_INVALID,
                         "frame_stack is %zu, but the observation%s%.200s is not a Box with an axis to stack along",
                         frames, part->key ? "'s " : "", part->key ? part->key : "");
    part->shape[part->rank - 1] *= frames;
    part->floats = part->values *= frames;
  }
  layout->frames = frames;
  return LEVADA_OK;
}

void rl_layout_push(const rl_layout *layout, const float *frame, float *stack) {
  for (const rl_part *part = layout->parts; part < layout->parts + layout->count; part++) {
    size_t row = part->shape[part->rank - 1], fresh = row / layout->frames;
    for (const float *end = stack + part->floats; stack < end; stack += row, frame += fresh) {
      memmove(stack, stack + fresh, (row - fresh) * sizeof(float));
      memcpy(stack + row - fresh, frame, fresh * sizeof(float));
    }
  }
}
