// The transforms from the stored values of IDX and FITS to pages. pixels.cl describes their chunks.
#ifndef LEVADA_IMAGES_PIXELS_H
#define LEVADA_IMAGES_PIXELS_H

#include "workloads/convert/images/pages.h"

#define PIXELS_SCALED
#include "workloads/convert/images/pixels.cl"

#define IDX_VALUES "idx-values"
#define FITS_VALUES "fits-values"

extern const flow_transform idx_to_pages, fits_to_pages;

// A chunk's room for labels, which holds at least one of up to 79 bytes.
static inline size_t pixels_labels_room(size_t chunk_bytes) { return 80 + chunk_bytes / 64 * 8; }

// How many values of so many bytes, before or after the transform, a chunk can hold.
static inline size_t pixels_most(size_t chunk_bytes, size_t value_bytes) {
  return size_max(chunk_bytes / value_bytes, 1);
}

// The room of a chunk that keeps to those two.
static inline size_t pixels_room(size_t chunk_bytes) {
  return sizeof(pixel_rule) + sizeof(pages_head) + pixels_labels_room(chunk_bytes) + round_up(chunk_bytes, 8);
}

// Starts a chunk, and gives its head, whose labels come next.
pages_head *pixels_begin(levada_chunk *chunk, const pixel_rule *rule, const page_shape *shape, size_t starts);

// The curve that `name` names.
levada_status pixels_find_curve(const char *name, int *out_curve, levada_error *error);

// Widens `range`, a least and a greatest, to take in those true values of `count` stored ones that are finite.
void pixels_survey(const pixel_rule *rule, cpu_isa isa, const uint8_t *values, size_t count, double range[2]);

#endif
