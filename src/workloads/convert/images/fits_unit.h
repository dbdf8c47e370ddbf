// What the parts of fits_file.h share: CFITSIO, and the unit (a header with its data) that it stands at.
#ifndef LEVADA_IMAGES_FITS_UNIT_H
#define LEVADA_IMAGES_FITS_UNIT_H

#include "workloads/convert/images/fits_file.h"

#include <fitsio2.h>

// CFITSIO has room for no more.
enum { FITS_MOST_AXES = 99, FITS_MOST_TILED_AXES = 6 };

// By the short names that the library exports.
// clang-format off
#define CFITSIO_FUNCTIONS(X) \
  X(ffdkopn) X(ffclos) X(ffmahd) X(ffghadll) X(ffgiprll) X(ffgky) X(ffgcno) X(ffgdesll) X(ffgcv) \
  X(ffgerr) X(ffcmsg) X(fits_is_compressed_image) X(fits_rdecomp) X(fits_rdecomp_short) \
  X(fits_rdecomp_byte) X(fits_hdecompress) X(fits_hdecompress64) X(pl_l2pi)
// clang-format on

typedef struct cfitsio_api {
#define X(name) __typeof__(name) *name;
  CFITSIO_FUNCTIONS(X)
#undef X
} cfitsio_api;

extern cfitsio_api cfitsio;

// Fills `cfitsio`, once.
levada_status cfitsio_load(levada_error *error);

typedef struct fits_unit {
  input *input;
  fitsfile *file;
  int number; // From 0.
  uint64_t header_at, data_at, end;
  int axes;
  LONGLONG sizes[FITS_MOST_AXES];
  fits_image image;
} fits_unit;

// These two refuse the unit, with the file's name and the unit's place. `code` is a status of CFITSIO's.
levada_status fits_refuse(const fits_unit *unit, levada_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
levada_status fits_explain(const fits_unit *unit, int code, const char *what, levada_error *error);

// Reads a keyword's value as CFITSIO's `type`. If it is absent or has no value, `value` stays. `out_found` may be null.
levada_status fits_keyword(const fits_unit *unit, const char *key, int type, void *value, bool *out_found,
                           levada_error *error);

// Refuses a header at `header_at` that is cut off, or that has numbers which CFITSIO would trust to its harm.
levada_status fits_screen_header(const fits_unit *unit, levada_error *error);

// The unpacking of a tile-compressed image, one row of tiles at a time.
typedef struct fits_tiles fits_tiles;

levada_status fits_tiles_open(const fits_unit *unit, fits_tiles **out_tiles, levada_error *error);
void fits_tiles_close(fits_tiles *self);
// As fits_file_values.
levada_status fits_tiles_values(fits_tiles *self, uint64_t first, size_t count, uint8_t *to, levada_error *error);

#endif
