#include "engine/base/error.h"
#include "workloads/science/label/label.h"
#include "workloads/science/label/tiles.h"

extern const char embedded_label_number_cl[];

typedef struct labeller {
  tiles tiles;
  levada_memory sums, components;
} labeller;

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  labeller *self = state;
  const label_problem *problem = task->problem;
  tiles_grid grid = tiles_grid_of(problem->frames, problem->height, problem->width, problem->diagonal);
  const char *const sources[] = {embedded_label_tiles_cl, embedded_label_number_cl, NULL};
  TRY(kit_build(site->kit, sources, error, "\n"));
  TRY(kit_buffer(site->kit, NULL, tiles_blocks(grid.words) * sizeof(uint32_t), &self->sums, error));
  TRY(kit_buffer(site->kit, NULL, sizeof(uint64_t), &self->components, error));
  return tiles_init(&self->tiles, site->kit, grid, error);
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  labeller *self = state;
  tiles *trees = &self->tiles;
  science_kit *kit = trees->kit;
  uint32_t used = (uint32_t)label_frames(task, call) * trees->grid.height * trees->grid.row_words;
  size_t blocks = tiles_blocks(used);
  TRY(KIT_LAUNCH(kit, "pack_foreground", tiles_blocks(trees->grid.words), TILES_THREADS, error,
                 TILES_VALUE(trees->grid), TILES_VALUE(used), {call->in_memory}, {trees->bits}));
  TRY(tiles_link(trees, error));
  TRY(KIT_LAUNCH(kit, "count_roots", blocks, TILES_THREADS, error, TILES_VALUE(used), {trees->roots}, {self->sums}));
  TRY(KIT_LAUNCH(kit, "sum_blocks", 1, TILES_THREADS, error, KIT_VALUE(uint32_t, blocks), {self->sums},
                 {self->components}, KIT_VALUE(uint32_t, call->first_row > 0)));
  return KIT_LAUNCH(kit, "paint_numbers", blocks, TILES_THREADS, error, TILES_VALUE(trees->grid), TILES_VALUE(used),
                    {trees->bits}, {trees->parents}, {trees->roots}, {self->sums}, {call->out_memory});
}

static levada_status finish(void *state, const science_task *task, levada_error *error) {
  labeller *self = state;
  uint64_t components = 0;
  TRY(levada_memory_read(&components, self->components, sizeof components, error));
  label_report(task, components);
  return LEVADA_OK;
}

const science_variant label_on_accelerator = {sizeof(labeller), init, fire, finish, NULL};
