// What the formats of pictures share.
#ifndef LEVADA_SCIENCE_ARRAYS_PICTURE_H
#define LEVADA_SCIENCE_ARRAYS_PICTURE_H

#include "workloads/science/arrays/format.h"

typedef struct picture_size {
  size_t pages, height, width, channels;
} picture_size;

// Leaves out the axis of pages, and that of channels, where it has one entry.
array_form picture_form(levada_dtype dtype, picture_size size, bool colour);
// False unless the form is one picture or a stack, grey or in colour, with at least one pixel.
bool picture_measure(const array_form *form, picture_size *out_size);

// After input_file. Refuses a file that could not unpack to `pixel_bytes`, even at its compression's best `ratio`.
levada_status picture_check_claim(const array_reader *reader, picture_size size, double pixel_bytes, double ratio,
                                  levada_error *error);

// Turns stored pixels into the array's: looks up a palette, and drops alpha.
typedef struct pixel_map {
  size_t sample_bytes;
  size_t stored, kept; // Samples in a pixel. Without a palette, one that is not kept is alpha.
  size_t colours;      // In the palette; 0 if there is none.
  uint8_t palette[256][4];

  // Starts as zeros: what has been seen so far of a picture that has alpha.
  uint8_t first[32];
  bool begun, colour_varies, alpha_varies;
} pixel_map;

// After `palette` and `colours` are filled in. A palette of greys gives one channel.
void pixel_map_use_palette(pixel_map *map);
static inline bool pixel_map_is_plain(const pixel_map *map) { return !map->colours && map->stored == map->kept; }
levada_status pixel_map_apply(pixel_map *map, const char *name, const uint8_t *from, uint8_t *to, size_t pixels,
                              levada_error *error);
// After the last pixel: refuses a picture that was all in its alpha.
levada_status pixel_map_finish(const pixel_map *map, const char *name, levada_error *error);

#endif
