#include "workloads/science/label/tiles.h"

#include "engine/base/error.h"
#include "engine/device/features.h"

// As in label_tiles.cl.
enum { TILE_WORDS = 8, TILE_ROWS = 32, SEAM_PARTS = 8, WORD_RUNS = 16 };

tiles_grid tiles_grid_of(size_t frames, size_t height, size_t width, bool diagonal) {
  uint32_t rows = (uint32_t)(frames * height), row_words = (uint32_t)((width + 31) / 32);
  return (tiles_grid){(uint32_t)height, (uint32_t)width, rows, row_words, rows * row_words, diagonal};
}

static size_t tiles_across(const tiles *self) { return (self->grid.row_words + TILE_WORDS - 1) / TILE_WORDS; }
static size_t tiles_down(const tiles *self) { return (self->grid.rows + TILE_ROWS - 1) / TILE_ROWS; }

static levada_status join_seams(tiles *self, levada_error *error) {
  size_t level = (tiles_down(self) - 1) * self->grid.row_words * SEAM_PARTS;
  size_t all = level + (tiles_across(self) - 1) * self->grid.rows;
  return KIT_LAUNCH(self->kit, "join_seams", all ? tiles_blocks(all) : 1, TILES_THREADS, error, TILES_VALUE(self->grid),
                    {self->bits}, {self->parents}, {self->again}, KIT_VALUE(uint32_t, level), KIT_VALUE(uint32_t, all));
}

static levada_status seams_lap(void *context, levada_error *error) {
  tiles *self = context;
  TRY(KIT_LAUNCH(self->kit, "clear_word", 1, 1, error, {self->again}));
  return join_seams(self, error);
}

levada_status tiles_init(tiles *self, science_kit *kit, tiles_grid grid, levada_error *error) {
  *self = (tiles){.kit = kit, .grid = grid};
  size_t plane_bytes = grid.words * sizeof(uint32_t), runs = grid.width < 32 ? (grid.width + 1) / 2 : WORD_RUNS;
  TRY(kit_buffer(kit, NULL, plane_bytes, &self->bits, error));
  TRY(kit_buffer(kit, NULL, runs * plane_bytes, &self->parents, error));
  TRY(kit_buffer(kit, NULL, plane_bytes, &self->roots, error));
  TRY(kit_buffer(kit, NULL, sizeof(uint32_t), &self->again, error));
  if (device_uses(kit->device, FEATURE_ATOMICS)) return LEVADA_OK;
  return kit_loop(kit, seams_lap, self, self->again, &self->seams, error);
}

levada_status tiles_link(tiles *self, levada_error *error) {
  TRY(KIT_LAUNCH(self->kit, "link_tiles", tiles_across(self) * tiles_down(self), TILES_THREADS, error,
                 TILES_VALUE(self->grid), {self->bits}, {self->parents}, {self->roots}));
  TRY(self->seams ? device_loop_run(self->seams, error) : join_seams(self, error));
  return KIT_LAUNCH(self->kit, "find_roots", tiles_blocks(self->grid.words), TILES_THREADS, error,
                    TILES_VALUE(self->grid), {self->parents}, {self->roots});
}
