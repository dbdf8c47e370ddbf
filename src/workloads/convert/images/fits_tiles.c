// Joins the tiles of a compressed image into rows. One row of tiles, a band, is held at a time.
#include "engine/base/error.h"
#include "workloads/convert/images/fits_table.h"
#include "workloads/convert/images/pixels.h"

#include <stdlib.h>

enum { MOST_BAND_BYTES = 256 << 20 };

struct fits_tiles {
  const fits_unit *unit;
  fits_table *table;
  size_t value_bytes;
  size_t sides[FITS_MOST_TILED_AXES]; // Of a tile.
  uint8_t *band;
  uint64_t band_tile; // The number of its first tile, or 0.

  // The rows of one plane within the band.
  const uint8_t *shown;
  uint64_t shown_first, shown_count;
};

static levada_status prepare(fits_tiles *self, levada_error *error) {
  const fits_unit *unit = self->unit;
  size_t rows = 1;
  self->sides[1] = 1;
  for (int i = 0; i < unit->axes; i++) {
    char key[FLEN_KEYWORD];
    LONGLONG side = i == 0 ? unit->sizes[0] : 1;
    snprintf(key, sizeof key, "ZTILE%d", i + 1);
    TRY(fits_keyword(unit, key, TLONGLONG, &side, NULL, error));
    self->sides[i] = size_min(size_max(side, 1), unit->sizes[i]);
    if (i > 0) rows *= self->sides[i];
  }
  const size_t band_bytes = rows * unit->image.width * self->value_bytes;
  if (band_bytes > MOST_BAND_BYTES)
    return fits_refuse(unit, error, "the header claims a row of tiles of over %d MiB; unpack the file with funpack",
                       MOST_BAND_BYTES >> 20);
  TRY(fits_table_open(unit, rows * self->sides[0], &self->table, error));
  self->band = malloc(band_bytes);
  return self->band ? LEVADA_OK : fail_memory(error, "a row of tiles");
}

levada_status fits_tiles_open(const fits_unit *unit, fits_tiles **out_tiles, levada_error *error) {
  *out_tiles = NULL;
  fits_tiles *self = malloc(sizeof *self);
  if (!self) return fail_memory(error, "tiles");
  *self = (fits_tiles){unit, .value_bytes = pixel_stored_bytes(unit->image.stored)};
  levada_status status = prepare(self, error);
  if (status == LEVADA_OK)
    *out_tiles = self;
  else
    fits_tiles_close(self);
  return status;
}

void fits_tiles_close(fits_tiles *self) {
  if (!self) return;
  fits_table_close(self->table);
  free(self->band);
  free(self);
}

static levada_status load_band(fits_tiles *self, uint64_t tile, size_t rows, levada_error *error) {
  const size_t width = self->unit->image.width, bytes = self->value_bytes;
  self->band_tile = tile;
  for (size_t x = 0; x < width; x += self->sides[0], tile++) {
    const size_t columns = size_min(self->sides[0], width - x);
    const uint8_t *values = NULL;
    TRY(fits_table_tile(self->table, (int64_t)tile, rows * columns, &values, error));
    for (size_t row = 0; row < rows; row++)
      memcpy(self->band + (row * width + x) * bytes, values + row * columns * bytes, columns * bytes);
  }
  return LEVADA_OK;
}

// Shows the rows round that value of the image.
static levada_status show(fits_tiles *self, uint64_t value, levada_error *error) {
  const fits_unit *unit = self->unit;
  const size_t width = unit->image.width, y = value / width % unit->image.height, top = y - y % self->sides[1];
  uint64_t tile = 1, stride = divide_up(width, self->sides[0]), rest = value / width;
  size_t rows = 1, rows_before = 0;
  for (int i = 1; i < unit->axes; rest /= unit->sizes[i++]) {
    const uint64_t place = rest % unit->sizes[i], inside = place % self->sides[i];
    tile += place / self->sides[i] * stride;
    stride *= divide_up(unit->sizes[i], self->sides[i]);
    if (i > 1) rows_before += inside * rows;
    rows *= size_min(self->sides[i], unit->sizes[i] - (place - inside));
  }
  if (tile != self->band_tile) TRY(load_band(self, tile, rows, error));
  self->shown = self->band + rows_before * width * self->value_bytes;
  self->shown_first = (value / width - (y - top)) * width;
  self->shown_count = size_min(self->sides[1], unit->image.height - top) * width;
  return LEVADA_OK;
}

levada_status fits_tiles_values(fits_tiles *self, uint64_t first, size_t count, uint8_t *to, levada_error *error) {
  const bool backwards = self->unit->image.bottom_up;
  for (uint64_t low = first, high = first + count; low < high;) {
    const uint64_t wanted = backwards ? high - 1 : low;
    if (wanted - self->shown_first >= self->shown_count) TRY(show(self, wanted, error));
    const uint64_t start = size_max(low, self->shown_first),
                   end = size_min(high, self->shown_first + self->shown_count);
    memcpy(to + (start - first) * self->value_bytes, self->shown + (start - self->shown_first) * self->value_bytes,
           (end - start) * self->value_bytes);
    if (backwards)
      high = start;
    else
      low = end;
  }
  return LEVADA_OK;
}
