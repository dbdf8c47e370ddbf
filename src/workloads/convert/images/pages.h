// What the readers of images share: chunks of pages, and the writer that takes them.
#ifndef LEVADA_IMAGES_PAGES_H
#define LEVADA_IMAGES_PAGES_H

#include "engine/base/portable.h"
#include "engine/base/sizes.h"
#include "workloads/flow/actors.h"

#include <string.h>

#include "workloads/convert/images/pages.cl"

#define PAGES "pages"
#define TIFF_ENDINGS ".tif|.tiff"

enum { PAGE_MOST_SIDE = INT32_MAX };

extern const flow_writer write_tiff;

static inline uint64_t page_row_bytes(const page_shape *shape) {
  return ((uint64_t)shape->width * shape->samples * shape->bits + 7) / 8;
}

static inline uint64_t page_bytes(const page_shape *shape) { return page_row_bytes(shape) * shape->height; }

static inline char *pages_labels(pages_head *head) { return (char *)(head + 1); }

// From the head's start to the first pixel.
static inline size_t pages_lead_bytes(const pages_head *head) { return sizeof *head + head->labels_bytes; }

// Pads the labels, which fill `used_bytes`, and gives the place of the first pixel.
static inline uint8_t *pages_end_labels(pages_head *head, size_t used_bytes) {
  head->labels_bytes = (uint32_t)round_up(used_bytes, 8);
  memset(pages_labels(head) + used_bytes, 0, head->labels_bytes - used_bytes);
  return (uint8_t *)head + pages_lead_bytes(head);
}

// The `prepare` of a transform whose reader leaves room for what a chunk becomes.
static inline levada_status pages_keep_room(const levada_settings *settings, size_t in_room, void *constants,
                                            size_t *out_room, levada_error *error) {
  (void)settings, (void)constants, (void)error;
  *out_room = in_room;
  return LEVADA_OK;
}

#endif
