// The table of a tile-compressed image, which has one row for each tile (section 10 of the FITS standard).
#ifndef LEVADA_IMAGES_FITS_TABLE_H
#define LEVADA_IMAGES_FITS_TABLE_H

#include "workloads/convert/images/fits_unit.h"

typedef struct fits_table fits_table;

// No tile has over `most_pixels`.
levada_status fits_table_open(const fits_unit *unit, size_t most_pixels, fits_table **out_table, levada_error *error);
void fits_table_close(fits_table *self);

// Gives a tile's stored values, big-endian. They last until the next call. Rows count from 1.
levada_status fits_table_tile(fits_table *self, int64_t row, size_t pixels, const uint8_t **out_values,
                              levada_error *error);

#endif
