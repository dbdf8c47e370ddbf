// The images of a FITS file, one after another. CFITSIO interprets the headers and decodes compressed tiles; plain
// values are read straight from the file. CFITSIO is never given a name that a user chose.
#ifndef LEVADA_IMAGES_FITS_FILE_H
#define LEVADA_IMAGES_FITS_FILE_H

#include "workloads/flow/actors.h"

enum { FITS_BLOCK_BYTES = 2880, FITS_CARD_BYTES = 80 };

// One unit's array. All axes past the second count as planes.
typedef struct fits_image {
  int stored; // BITPIX.
  uint32_t width, height;
  uint64_t count; // Of values, in all planes.
  double scale, zero;
  bool has_blank, bottom_up;
  int64_t blank;
  char name[FITS_CARD_BYTES]; // EXTNAME, or empty.
} fits_image;

typedef struct fits_file fits_file;

// Nothing of `in` may have been read, and it must outlive the result. What is left out is reported for `actor`.
levada_status fits_file_open(input *in, levada_actor *actor, fits_file **out_file, levada_error *error);
void fits_file_close(fits_file *self);

// Moves on to the next image. At the end its `count` is 0.
levada_status fits_file_next(fits_file *self, fits_image *out_image, levada_error *error);

// Gives stored values of that image, big-endian. It is fastest to ask for a plane's rows from the picture's top down.
levada_status fits_file_values(fits_file *self, uint64_t first, size_t count, uint8_t *to, levada_error *error);

#endif
