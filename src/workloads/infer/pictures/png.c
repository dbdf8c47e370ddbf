#include "engine/base/error.h"
#include "engine/device/library.h"
#include "workloads/infer/pictures/decoders.h"

#include <png.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>

// clang-format off
#define FUNCTIONS(X) \
  X(create_read_struct) X(create_info_struct) X(destroy_read_struct) X(get_error_ptr) X(init_io) X(set_user_limits) \
  X(read_info) X(get_image_width) X(get_image_height) X(get_eXIf_1) X(set_expand) X(set_strip_16) X(set_strip_alpha) \
  X(set_gray_to_rgb) X(set_interlace_handling) X(read_update_info) X(read_row) X(read_end)
// clang-format on

#define SLOT(name) __typeof__(png_##name) *(name);
static struct functions { FUNCTIONS(SLOT) } png;

static levada_error load_outcome;

static void load(void) {
#define SYMBOL(name) {"png_" #name, offsetof(struct functions, name)},
  static const library_symbol symbols[] = {FUNCTIONS(SYMBOL)};
  void *handle = NULL;
  library_open("libpng", (const char *[]){"libpng16.so.16", NULL}, symbols, COUNT_OF(symbols), &png, &handle,
               &load_outcome);
}

typedef struct decoder {
  FILE *file;
  canvas *target;
  png_structp reader;
  png_infop info;
  uint8_t *rows;
  jmp_buf escape;
  levada_error *error;
} decoder;

static void fail(png_structp reader, const char *reason) {
  decoder *self = png.get_error_ptr(reader);
  if (feof(self->file))
    levada_fail(self->error, LEVADA_INVALID, "%s is cut off: copy it again", self->target->path);
  else
    levada_fail(self->error, LEVADA_INVALID, "%s is a damaged PNG file: %s", self->target->path, reason);
  longjmp(self->escape, 1);
}

static void ignore(png_structp reader, const char *warning) { (void)reader, (void)warning; }

static levada_status decode(decoder *self) {
  png_structp reader = self->reader = png.create_read_struct(PNG_LIBPNG_VER_STRING, self, fail, ignore);
  self->info = reader ? png.create_info_struct(reader) : NULL;
  if (!self->info) return fail_memory(self->error, self->target->path);
  png.init_io(reader, self->file);
  png.set_user_limits(reader, PNG_UINT_31_MAX, PNG_UINT_31_MAX); // The canvas refuses in better words.
  png.read_info(reader, self->info);
  size_t width = png.get_image_width(reader, self->info), height = png.get_image_height(reader, self->info);
  png_uint_32 exif_bytes = 0;
  png_bytep exif = NULL;
  png.get_eXIf_1(reader, self->info, &exif_bytes, &exif);
  TRY(canvas_begin(self->target, width, height, exif_orientation(exif, exif_bytes), self->error));
  png.set_expand(reader);
  png.set_strip_16(reader);
  png.set_strip_alpha(reader);
  png.set_gray_to_rgb(reader);
  int passes = png.set_interlace_handling(reader);
  png.read_update_info(reader, self->info);
  self->rows = calloc(passes > 1 ? height : 1, 3 * width); // Only an interlaced picture is held whole.
  if (!self->rows) return fail_memory(self->error, self->target->path);
  for (int pass = 1; pass <= passes; pass++)
    for (size_t y = 0; y < height; y++) {
      uint8_t *row = self->rows + (passes > 1 ? y * 3 * width : 0);
      png.read_row(reader, row, NULL);
      if (pass == passes) canvas_take(self->target, y, row);
    }
  png.read_end(reader, NULL);
  return LEVADA_OK;
}

static levada_status decode_guarded(decoder *self) {
  if (setjmp(self->escape)) return LEVADA_INVALID;
  return decode(self);
}

levada_status decode_png(FILE *file, canvas *target, levada_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  TRY(library_outcome(&load_outcome, error));
  decoder self = {file, target, .error = error};
  levada_status status = decode_guarded(&self);
  png.destroy_read_struct(&self.reader, &self.info, NULL);
  free(self.rows);
  return status;
}
