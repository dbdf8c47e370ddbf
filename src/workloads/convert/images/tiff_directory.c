#include "workloads/convert/images/tiff_directory.h"

#include "engine/base/error.h"

#include <stdlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "offsets and pixels are written as they lie in memory");

enum { STRIP_BYTES = 256 << 10, MOST_STRIPS = 1 << 14, ENTRIES_BYTES = 256 };

static uint32_t strip_rows(const page_shape *shape) {
  size_t rows = size_max(STRIP_BYTES / page_row_bytes(shape), divide_up(shape->height, MOST_STRIPS));
  return (uint32_t)size_min(rows, shape->height);
}

uint64_t tiff_directory_bound(const page_shape *shape, size_t label_length) {
  return ENTRIES_BYTES + label_length + 8 * divide_up(shape->height, strip_rows(shape));
}

// The file of one page that libtiff believes it writes. Only the bytes from `kept_at` on are kept.
typedef struct draft {
  uint64_t position, size_bytes, kept_at;
  uint8_t *kept;
  size_t room;
} draft;

static tmsize_t draft_read(thandle_t handle, void *to, tmsize_t size_bytes) {
  (void)handle, (void)to, (void)size_bytes;
  return 0;
}

static tmsize_t draft_write(thandle_t handle, void *data, tmsize_t size_bytes) {
  draft *self = handle;
  if (self->position >= self->kept_at) {
    if (self->position - self->kept_at + size_bytes > self->room) return -1;
    memcpy(self->kept + (self->position - self->kept_at), data, size_bytes);
  }
  self->position += size_bytes;
  self->size_bytes = size_max(self->size_bytes, self->position);
  return size_bytes;
}

static toff_t draft_seek(thandle_t handle, toff_t offset, int whence) {
  draft *self = handle;
  return self->position = offset + (whence == SEEK_END ? self->size_bytes : whence == SEEK_CUR ? self->position : 0);
}

static int draft_close(thandle_t handle) {
  (void)handle;
  return 0;
}

static toff_t draft_size(thandle_t handle) { return ((draft *)handle)->size_bytes; }

static bool set_tags(TIFF *page, const page_shape *shape, const char *label) {
  const uint32_t numbers[][2] = {
      {TIFFTAG_IMAGEWIDTH, shape->width},
      {TIFFTAG_IMAGELENGTH, shape->height},
      {TIFFTAG_BITSPERSAMPLE, shape->bits},
      {TIFFTAG_SAMPLESPERPIXEL, shape->samples},
      {TIFFTAG_SAMPLEFORMAT, shape->format},
      {TIFFTAG_PHOTOMETRIC, shape->samples == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK},
      {TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG},
      {TIFFTAG_ROWSPERSTRIP, strip_rows(shape)},
      {TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE},
  };
  for (size_t i = 0; i < COUNT_OF(numbers); i++)
    if (!libtiff.SetField(page, numbers[i][0], numbers[i][1])) return false;
  return libtiff.SetField(page, TIFFTAG_XRESOLUTION, 1.0) && libtiff.SetField(page, TIFFTAG_YRESOLUTION, 1.0) &&
         (!*label || libtiff.SetField(page, TIFFTAG_PAGENAME, label));
}

static bool write_draft(tiff_directory *self, draft *file, const char *label) {
  TIFF *page = libtiff.ClientOpen("page", self->big ? "w8" : "w", file, draft_read, draft_write, draft_seek,
                                  draft_close, draft_size, NULL, NULL);
  if (!page) return false;
  self->pixels_at = file->size_bytes;
  bool done = set_tags(page, &self->shape, label);
  uint64_t left = page_bytes(&self->shape), step = strip_rows(&self->shape) * page_row_bytes(&self->shape);
  // libtiff hands a raw strip to draft_write unread, so any address will do.
  for (uint32_t strip = 0; done && left > 0; strip++, left -= size_min(step, left))
    done = libtiff.WriteRawStrip(page, strip, file, (tmsize_t)size_min(step, left)) > 0;
  self->at = file->kept_at = round_up(file->size_bytes, 2);
  done = done && libtiff.WriteDirectory(page);
  libtiff.Cleanup(page);
  return done;
}

static bool write_quietly(tiff_directory *self, draft *file, const char *label) {
  tiff_enter();
  bool done = write_draft(self, file, label);
  tiff_leave();
  return done;
}

static uint64_t number_at(const tiff_directory *self, size_t place, size_t size_bytes) {
  uint64_t value = 0;
  memcpy(&value, self->bytes + place, size_bytes);
  return value;
}

// directory = count, {tag, type, count of values, values or their offset}, next directory's offset
static bool find_places(tiff_directory *self) {
  const size_t word = self->big ? 8 : 4, first = self->big ? 8 : 2, entry_bytes = 4 + 2 * word;
  const size_t entries = number_at(self, 0, first);
  if (entries > COUNT_OF(self->links)) return false;
  self->next = first + entries * entry_bytes;
  for (size_t entry = first; entry < self->next; entry += entry_bytes) {
    size_t tag = number_at(self, entry, 2), count = number_at(self, entry + 4, word), values = entry + 4 + word;
    size_t width = libtiff.DataWidth((TIFFDataType)number_at(self, entry + 2, 2));
    if (count * width > word) {
      self->links[self->link_count++] = values;
      values = number_at(self, values, word) - self->at;
    }
    if (tag == TIFFTAG_PAGENAME) self->label = values;
    if (tag == TIFFTAG_STRIPOFFSETS && width == word) {
      self->strips = values;
      self->strip_count = count;
    }
  }
  return self->strip_count > 0;
}

levada_status tiff_directory_compose(tiff_directory *self, const page_shape *shape, size_t label_length, bool big,
                                     levada_error *error) {
  if (self->bytes && self->label_length == label_length && self->big == big &&
      memcmp(&self->shape, shape, sizeof *shape) == 0)
    return LEVADA_OK;
  tiff_directory_deinit(self);
  draft file = {.kept_at = UINT64_MAX, .room = 2 * tiff_directory_bound(shape, label_length)};
  file.kept = calloc(1, file.room + label_length + 1);
  if (!file.kept) return fail_memory(error, "a TIFF directory");
  char *label = memset(file.kept + file.room, '?', label_length);
  tiff_directory made = {.shape = *shape, .label_length = label_length, .big = big, .bytes = file.kept};
  if (!write_quietly(&made, &file, label) || !find_places(&made)) {
    free(file.kept);
    return levada_fail(error, LEVADA_FAILED, "libtiff cannot describe a page of %u x %u pixels", shape->width,
                       shape->height);
  }
  made.size_bytes = round_up(file.size_bytes - file.kept_at, 2);
  *self = made;
  return LEVADA_OK;
}

static inline void shift_offset(uint8_t *place, size_t word, uint64_t distance) {
  uint64_t value = 0;
  memcpy(&value, place, word);
  value += distance;
  memcpy(place, &value, word);
}

static inline void shift_offsets(tiff_directory *self, size_t word, uint64_t at, uint64_t pixels_at, uint64_t next) {
  for (size_t i = 0; i < self->link_count; i++) shift_offset(self->bytes + self->links[i], word, at - self->at);
  for (size_t i = 0; i < self->strip_count; i++)
    shift_offset(self->bytes + self->strips + i * word, word, pixels_at - self->pixels_at);
  memcpy(self->bytes + self->next, &next, word);
}

void tiff_directory_stamp(tiff_directory *self, uint64_t at, uint64_t pixels_at, const char *label, bool last) {
  uint64_t next = last ? 0 : at + self->size_bytes;
  if (self->big)
    shift_offsets(self, 8, at, pixels_at, next);
  else
    shift_offsets(self, 4, at, pixels_at, next);
  memcpy(self->bytes + self->label, label, self->label_length);
  self->at = at;
  self->pixels_at = pixels_at;
}

void tiff_directory_deinit(tiff_directory *self) {
  free(self->bytes);
  *self = (tiff_directory){0};
}

void tiff_header(bool big, uint64_t first_directory, uint8_t out_header[TIFF_HEADER_BYTES]) {
  TIFFHeaderClassic classic = {TIFF_LITTLEENDIAN, TIFF_VERSION_CLASSIC, (uint32_t)first_directory};
  TIFFHeaderBig wide = {TIFF_LITTLEENDIAN, TIFF_VERSION_BIG, 8, 0, first_directory};
  memset(out_header, 0, TIFF_HEADER_BYTES);
  if (big)
    memcpy(out_header, &wide, sizeof wide);
  else
    memcpy(out_header, &classic, sizeof classic);
}
