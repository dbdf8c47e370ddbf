// Cuts the images of a FITS file into chunks, in the order of the pages' rows, and finds the rule for their values.
#include "engine/base/error.h"
#include "workloads/convert/images/fits_file.h"
#include "workloads/convert/images/pixels.h"
#include "workloads/convert/images/samples.h"
#include "workloads/convert/task.h"

#include <float.h>
#include <stdlib.h>

// A stretch first surveys the image, in reads of the first size. A firing stops after the second, so that a job can.
enum { SURVEY_READ_BYTES = 128 << 10, SURVEY_FIRING_BYTES = 64 << 20 };

typedef struct stretching {
  bool wanted;
  int curve;
  double ends[2]; // Black and white, or NaN for the image's own.
} stretching;

typedef struct fits_reader {
  stretching stretch;
  cpu_isa isa;
  fits_file *file;
  fits_image image;
  pixel_rule rule;
  page_shape shape;
  uint64_t done, surveyed; // Values of the image.
  double range[2];
  uint8_t *survey_values;
} fits_reader;

// Stored values that lie together in the file, and together in the pages.
typedef struct piece {
  uint64_t first;
  size_t count, starts, flipped_rows;
} piece;

static levada_status read_stretch(const levada_settings *settings, stretching *out_stretch, levada_error *error) {
  static const char *const keys[] = {"black", "white"};
  const char *name = levada_settings_get(settings, "stretch");
  *out_stretch = (stretching){name != NULL, 0, {NAN, NAN}};
  if (name) TRY(pixels_find_curve(name, &out_stretch->curve, error));
  for (size_t i = 0; i < COUNT_OF(keys); i++) {
    if (!levada_settings_get(settings, keys[i])) continue;
    if (!name) return levada_fail(error, LEVADA_INVALID, "%s needs a stretch, such as stretch=linear", keys[i]);
    TRY(levada_settings_number(settings, keys[i], -DBL_MAX, DBL_MAX, &out_stretch->ends[i], error));
  }
  if (out_stretch->ends[0] >= out_stretch->ends[1])
    return levada_fail(error, LEVADA_INVALID, "black must be less than white");
  return LEVADA_OK;
}

static levada_status measure(const levada_settings *settings, size_t chunk_bytes, size_t *out_room,
                             levada_error *error) {
  *out_room = pixels_room(chunk_bytes);
  return read_stretch(settings, &(stretching){0}, error);
}

static levada_status open_reader(reading *self, levada_error *error) {
  fits_reader *reader = self->state;
  TRY(read_stretch(self->settings, &reader->stretch, error));
  TRY(cpu_isa_choose(&reader->isa, error));
  if (reader->stretch.wanted && !(reader->survey_values = malloc(SURVEY_READ_BYTES)))
    return fail_memory(error, "a stretch");
  return LEVADA_OK;
}

static void choose_rule(fits_reader *reader) {
  const fits_image *image = &reader->image;
  const int stored = image->stored, bits = abs(stored);
  // FITS has no signed bytes and no wider unsigned integers. It stores them with this offset.
  const bool shifted = stored > 0 && image->scale == 1 && image->zero == (bits == 8 ? -128 : ldexp(1, bits - 1));
  const bool unscaled = shifted || (image->scale == 1 && image->zero == 0);
  pixel_rule *rule = &reader->rule;
  *rule = (pixel_rule){
      .stored = stored,
      .action = reader->stretch.wanted          ? PIXELS_STRETCH
                : unscaled && !image->has_blank ? PIXELS_KEEP
                                                : PIXELS_SCALE,
      .row_pixels = image->width,
      .toggle = shifted ? UINT64_C(1) << (bits - 1) : 0,
      .blank = image->blank,
      .has_blank = image->has_blank && (bits == 64 || image->blank == (int32_t)image->blank),
      .curve = reader->stretch.curve,
      .scale = image->scale,
      .zero =
          image->zero == 0 || (shifted && bits == 64) ? -0.0 : image->zero, // To add -0 changes nothing, not even -0.
      .minus_zero = -0.0,
  };
  page_shape *shape = &reader->shape;
  *shape = (page_shape){image->width, image->height, 1, 8, PAGE_UNSIGNED};
  if (rule->action == PIXELS_STRETCH) return;
  shape->bits = rule->action == PIXELS_KEEP ? bits : pixel_is_single(stored) ? 32 : 64;
  if (rule->action == PIXELS_SCALE || stored < 0)
    shape->format = PAGE_FLOAT;
  else if ((bits == 8) == shifted)
    shape->format = PAGE_SIGNED;
}

// What follows the first `done` values of the pages: whole planes, or whole rows, or a part of a row.
static piece cut_piece(const fits_image *image, uint64_t done, size_t most, size_t most_planes) {
  const uint64_t plane = (uint64_t)image->width * image->height, inside = done % plane;
  const size_t y = inside / image->width, x = inside % image->width;
  if (plane <= most) {
    const size_t planes = size_min(size_min(most, image->count - done) / plane, most_planes);
    return (piece){done, planes * plane, planes, image->bottom_up ? image->height : 0};
  }
  const bool whole_rows = image->width <= most;
  const size_t rows = whole_rows ? size_min(most / image->width, image->height - y) : 1;
  const uint64_t row = image->bottom_up ? image->height - y - rows : y;
  return (piece){done - inside + row * image->width + x,
                 whole_rows ? rows * image->width : size_min(most, image->width - x), inside == 0,
                 image->bottom_up && rows > 1 ? rows : 0};
}

static levada_status survey(fits_reader *reader, levada_error *error) {
  const size_t most = pixels_most(SURVEY_READ_BYTES, pixel_stored_bytes(reader->image.stored));
  for (int i = 0; i < SURVEY_FIRING_BYTES / SURVEY_READ_BYTES && reader->surveyed < reader->image.count; i++) {
    const piece next = cut_piece(&reader->image, reader->surveyed, most, most);
    TRY(fits_file_values(reader->file, next.first, next.count, reader->survey_values, error));
    pixels_survey(&reader->rule, reader->isa, reader->survey_values, next.count, reader->range);
    reader->surveyed += next.count;
  }
  return LEVADA_OK;
}

static void choose_range(fits_reader *reader) {
  const double *ends = reader->stretch.ends;
  const double black = isnan(ends[0]) ? reader->range[0] : ends[0], white = isnan(ends[1]) ? reader->range[1] : ends[1];
  // With no room between them, values are black up to the given end and white past it.
  const bool spread = white > black;
  reader->rule.black = spread || isnan(ends[1]) ? black : nextafter(white, -INFINITY);
  reader->rule.gain = spread ? (CURVE_STEPS - 1) / (white - black) : INFINITY;
}

static levada_status next_image(reading *self, levada_error *error) {
  fits_reader *reader = self->state;
  if (!reader->file) TRY(fits_file_open(self->input, self->actor, &reader->file, error));
  TRY(fits_file_next(reader->file, &reader->image, error));
  if (reader->image.count == 0) return LEVADA_OK;
  choose_rule(reader);
  const bool open_ended = isnan(reader->stretch.ends[0]) || isnan(reader->stretch.ends[1]);
  reader->done = 0;
  reader->surveyed = reader->stretch.wanted && open_ended ? 0 : reader->image.count;
  reader->range[0] = DBL_MAX;
  reader->range[1] = -DBL_MAX;
  return LEVADA_OK;
}

static levada_status read_images(reading *self, levada_chunk *chunk, bool *out_ended, levada_error *error) {
  fits_reader *reader = self->state;
  const fits_image *image = &reader->image;
  chunk->size_bytes = 0;
  if (reader->done == image->count) TRY(next_image(self, error));
  *out_ended = image->count == 0;
  if (*out_ended) return LEVADA_OK;
  if (reader->done == 0 && reader->stretch.wanted) {
    TRY(survey(reader, error));
    if (reader->surveyed < image->count) return LEVADA_OK;
    choose_range(reader);
  }

  const size_t value_bytes = pixel_stored_bytes(image->stored),
               label_bytes = *image->name ? strlen(image->name) + 1 : 0;
  const size_t most = pixels_most(self->chunk_bytes, size_max(value_bytes, reader->shape.bits / 8));
  const piece next =
      cut_piece(image, reader->done, most, label_bytes ? pixels_labels_room(self->chunk_bytes) / label_bytes : most);
  reader->rule.flipped_rows = (uint32_t)next.flipped_rows;
  pages_head *head = pixels_begin(chunk, &reader->rule, &reader->shape, next.starts);
  for (size_t i = 0; i < next.starts; i++) memcpy(pages_labels(head) + i * label_bytes, image->name, label_bytes);
  uint8_t *values = pages_end_labels(head, next.starts * label_bytes);
  TRY(fits_file_values(reader->file, next.first, next.count, values, error));
  reader->done += next.count;
  chunk->size_bytes = values + next.count * value_bytes - chunk_bytes(chunk);
  return LEVADA_OK;
}

static void close_reader(reading *self) {
  fits_reader *reader = self->state;
  fits_file_close(reader->file);
  free(reader->survey_values);
}

static bool recognise(const uint8_t *start, size_t size_bytes) {
  return size_bytes >= 9 && memcmp(start, "SIMPLE  =", 9) == 0;
}

static const levada_setting settings[] = {
    FLOW_READER_SETTINGS,
    {"stretch", NULL, "Give 8-bit greys for viewing, not true values: linear, sqrt, log or asinh"},
    {"black", NULL, "The true value that a stretch shows as black; the default is the image's least"},
    {"white", NULL, "The true value that a stretch shows as white; the default is the image's greatest"},
    {NULL},
};

static const flow_reader read_fits = {
    FLOW_READER("read-fits", "Reads every image of a FITS file", settings),
    .gives = FITS_VALUES,
    .state_bytes = sizeof(fits_reader),
    .measure = measure,
    .open = open_reader,
    .read = read_images,
    .close = close_reader,
};

const convert_task task_fits = {
    "fits",      "tiff",    ".fits|.fit|.fts|.fz", TIFF_ENDINGS, &read_fits, &fits_to_pages,
    &write_tiff, recognise, sample_fits,
};
