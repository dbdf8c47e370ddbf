#include "workloads/rl/layout.h"

#include "engine/base/error.h"

#include <stdlib.h>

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
