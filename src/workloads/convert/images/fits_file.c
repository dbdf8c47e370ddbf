#include "workloads/convert/images/fits_file.h"

#include "engine/base/error.h"
#include "workloads/convert/images/fits_unit.h"
#include "workloads/convert/images/pixels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

struct fits_file {
  levada_actor *actor;
  int descriptor;
  fits_unit unit;
  fits_tiles *tiles; // Null for plain values.
  uint64_t others;   // Units whose data is no image.
};

levada_status fits_file_open(input *in, levada_actor *actor, fits_file **out_file, levada_error *error) {
  *out_file = NULL;
  const uint8_t *start = NULL;
  size_t size = 0;
  TRY(input_peek(in, 9, &start, &size, error));
  if (size > 0 && memcmp(start, "SIMPLE  =", size_min(size, 9)) != 0)
    return levada_fail(error, LEVADA_INVALID, "%s is not FITS: byte 0 starts '%s', and not 'SIMPLE  ='", input_name(in),
                       flow_quote(start, size_min(size, 9)).text);
  TRY(cfitsio_load(error));
  int descriptor = -1;
  TRY(input_file(in, &descriptor, error));
  *out_file = malloc(sizeof **out_file);
  if (!*out_file) return fail_memory(error, input_name(in));
  **out_file = (fits_file){actor, descriptor, {in, .number = -1}};
  return LEVADA_OK;
}

void fits_file_close(fits_file *self) {
  if (!self) return;
  fits_tiles_close(self->tiles);
  if (self->unit.file) cfitsio.ffclos(self->unit.file, &(int){0});
  free(self);
}

// Whether another unit starts at the end of this one.
static levada_status find_next(fits_file *self, bool *out_found, levada_error *error) {
  const fits_unit *unit = &self->unit;
  const uint64_t size = input_size(unit->input);
  *out_found = unit->number < 0;
  if (*out_found || unit->end >= size) return LEVADA_OK;
  char start[8];
  const size_t count = size_min(sizeof start, size - unit->end);
  TRY(input_read_at(unit->input, start, count, unit->end, "a header", error));
  *out_found = memcmp(start, "XTENSION", count) == 0;
  if (!*out_found)
    flow_warn(self->actor, "the last %" PRIu64 " bytes of %s are no FITS extension, and were left out",
              size - unit->end, input_name(unit->input));
  return LEVADA_OK;
}

static levada_status enter_next(fits_file *self, int *out_kind, levada_error *error) {
  fits_unit *unit = &self->unit;
  *unit = (fits_unit){unit->input, unit->file, unit->number + 1, .header_at = unit->end};
  TRY(fits_screen_header(unit, error));
  int code = 0;
  if (!unit->file) {
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", self->descriptor);
    cfitsio.ffdkopn(&unit->file, path, READONLY, &code);
  }
  if (code > 0) return fits_explain(unit, code, "the header", error);
  LONGLONG header_at = 0, data_at = 0, end = 0;
  cfitsio.ffmahd(unit->file, unit->number + 1, out_kind, &code);
  cfitsio.ffghadll(unit->file, &header_at, &data_at, &end, &code);
  if (code > 0) return fits_explain(unit, code, "the header", error);
  if (data_at <= (LONGLONG)unit->header_at || end < data_at)
    return fits_refuse(unit, error, "the header claims more data than a file can hold");
  unit->data_at = data_at;
  unit->end = end;
  return LEVADA_OK;
}

// Some cameras do not pad the last block, so a file may also end just where its `data_bytes` do.
static levada_status check_size(fits_file *self, uint64_t data_bytes, levada_error *error) {
  const fits_unit *unit = &self->unit;
  const uint64_t size = input_size(unit->input), claimed = size_max(unit->end, unit->data_at + data_bytes);
  if (claimed <= size) return LEVADA_OK;
  if (data_bytes == 0 || unit->data_at + data_bytes != size)
    return levada_fail(error, LEVADA_INVALID,
                       "%s is cut off at byte %" PRIu64 ": HDU %d claims to end at byte %" PRIu64,
                       input_name(unit->input), size, unit->number, claimed);
  flow_warn(self->actor, "%s lacks the padding after HDU %d; if more was to follow, it is cut off",
            input_name(unit->input), unit->number);
  return LEVADA_OK;
}

static levada_status read_shape(fits_unit *unit, levada_error *error) {
  fits_image *image = &unit->image;
  int code = 0;
  if (cfitsio.ffgiprll(unit->file, FITS_MOST_AXES, &image->stored, &unit->axes, unit->sizes, &code) > 0)
    return fits_explain(unit, code, "the image's size", error);
  const int bits = image->stored;
  if (bits != 8 && bits != 16 && bits != 32 && bits != 64 && bits != -32 && bits != -64)
    return fits_refuse(unit, error, "a value has %d bits, and not 8, 16, 32, 64, -32 or -64", bits);
  image->count = unit->axes > 0;
  for (int i = 0; i < unit->axes; i++)
    if ((i < 2 && unit->sizes[i] > PAGE_MOST_SIDE) ||
        __builtin_mul_overflow(image->count, unit->sizes[i], &image->count) || image->count > INT64_MAX / 8)
      return fits_refuse(unit, error, "the header claims an axis of %lld, which is too large", unit->sizes[i]);
  image->width = (uint32_t)unit->sizes[0];
  image->height = unit->axes > 1 ? (uint32_t)unit->sizes[1] : 1;
  return LEVADA_OK;
}

static levada_status read_meaning(fits_unit *unit, bool tiled, levada_error *error) {
  fits_image *image = &unit->image;
  char order[FLEN_VALUE] = "";
  image->scale = 1;
  TRY(fits_keyword(unit, "BSCALE", TDOUBLE, &image->scale, NULL, error));
  TRY(fits_keyword(unit, "BZERO", TDOUBLE, &image->zero, NULL, error));
  TRY(fits_keyword(unit, "EXTNAME", TSTRING, image->name, NULL, error));
  TRY(fits_keyword(unit, "ROWORDER", TSTRING, order, NULL, error));
  if (tiled && strcmp(image->name, "COMPRESSED_IMAGE") == 0) *image->name = '\0'; // What packers call a nameless one.
  image->bottom_up = strcasecmp(order, "TOP-DOWN") != 0;
  if (image->stored < 0) return LEVADA_OK;
  if (tiled) TRY(fits_keyword(unit, "ZBLANK", TLONGLONG, &image->blank, &image->has_blank, error));
  if (image->has_blank) return LEVADA_OK;
  return fits_keyword(unit, "BLANK", TLONGLONG, &image->blank, &image->has_blank, error);
}

// Leaves the image's count at 0 if the unit holds none.
static levada_status read_unit(fits_file *self, int kind, levada_error *error) {
  fits_unit *unit = &self->unit;
  const bool tiled = cfitsio.fits_is_compressed_image(unit->file, &(int){0});
  char extension[FLEN_VALUE] = "IMAGE";
  if (unit->number > 0) TRY(fits_keyword(unit, "XTENSION", TSTRING, extension, NULL, error));
  const bool plain = kind == IMAGE_HDU && (strcmp(extension, "IMAGE") == 0 || strcmp(extension, "IUEIMAGE") == 0);
  if (plain || tiled) TRY(read_shape(unit, error));
  TRY(check_size(self, tiled ? 0 : unit->image.count * pixel_stored_bytes(unit->image.stored), error));
  if (unit->image.count == 0) {
    self->others += unit->end > unit->data_at;
    return LEVADA_OK;
  }
  TRY(read_meaning(unit, tiled, error));
  return tiled ? fits_tiles_open(unit, &self->tiles, error) : LEVADA_OK;
}

levada_status fits_file_next(fits_file *self, fits_image *out_image, levada_error *error) {
  fits_tiles_close(self->tiles);
  self->tiles = NULL;
  *out_image = (fits_image){0};
  while (out_image->count == 0) {
    bool found = false;
    TRY(find_next(self, &found, error));
    if (!found) break;
    int kind = IMAGE_HDU;
    TRY(enter_next(self, &kind, error));
    TRY(read_unit(self, kind, error));
    *out_image = self->unit.image;
  }
  if (out_image->count == 0 && self->others > 0)
    flow_warn(self->actor, "%" PRIu64 " %s left out", self->others,
              self->others == 1 ? "HDU holds a table or other data that is no image, and was"
                                : "HDUs hold tables or other data that is no image, and were");
  return LEVADA_OK;
}

levada_status fits_file_values(fits_file *self, uint64_t first, size_t count, uint8_t *to, levada_error *error) {
  if (self->tiles) return fits_tiles_values(self->tiles, first, count, to, error);
  const size_t bytes = pixel_stored_bytes(self->unit.image.stored);
  return input_read_at(self->unit.input, to, count * bytes, self->unit.data_at + first * bytes, "an image", error);
}
