// Reads TIFF a page at a time.
#include "workloads/science/arrays/tiff_page.h"

typedef struct tiff_reader {
  TIFF *file;
  uint64_t position;
  levada_error fault; // Of a read that failed or passed the end, which libtiff may overlook.
  array_form page_form;
  bool previews; // The first page is marked as one, so the mark tells nothing.
  size_t pages_done;
} tiff_reader;

static bool recognise(const uint8_t *start) {
  static const char marks[][4] = {"II*\0", "MM\0*", "II+\0", "MM\0+"};
  for (size_t i = 0; i < COUNT_OF(marks); i++)
    if (memcmp(start, marks[i], sizeof *marks) == 0) return true;
  return false;
}

static tmsize_t fetch(thandle_t handle, void *to, tmsize_t size_bytes) {
  array_reader *reader = handle;
  tiff_reader *self = reader->state;
  if (input_read_at(reader->input, to, (size_t)size_bytes, self->position, "a page", &self->fault) != LEVADA_OK)
    return 0;
  self->position += (uint64_t)size_bytes;
  return size_bytes;
}

static tmsize_t never_write(thandle_t handle, void *data, tmsize_t size_bytes) {
  (void)handle, (void)data, (void)size_bytes;
  return -1;
}

static toff_t measure(thandle_t handle) { return input_size(((array_reader *)handle)->input); }

static toff_t seek(thandle_t handle, toff_t offset, int from) {
  tiff_reader *self = ((array_reader *)handle)->state;
  return self->position = offset + (from == SEEK_SET ? 0 : from == SEEK_CUR ? self->position : measure(handle));
}

static int keep_open(thandle_t handle) {
  (void)handle;
  return 0;
}

static levada_status refuse_damage(const array_reader *reader, levada_error *error) {
  return levada_fail(error, LEVADA_INVALID, "%s is a damaged TIFF file", reader->name);
}

static bool is_preview(TIFF *file) {
  return tiff_long(file, TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK);
}

// Goes on to the next page, past thumbnails and the smaller levels of a pyramid.
static levada_status turn_page(array_reader *reader, bool *out_ended, levada_error *error) {
  tiff_reader *self = reader->state;
  do {
    *out_ended = libtiff.LastDirectory(self->file);
    if (*out_ended) return LEVADA_OK;
    if (!libtiff.ReadDirectory(self->file)) return refuse_damage(reader, error);
  } while (!self->previews && is_preview(self->file));
  return LEVADA_OK;
}

static levada_status describe_later(array_reader *reader, size_t index, tiff_page *out_page, levada_error *error) {
  const tiff_reader *self = reader->state;
  TRY(tiff_page_describe(reader, self->file, out_page, error));
  if (shape_equal(&out_page->form.shape, &self->page_form.shape)) return LEVADA_OK;
  return levada_fail(
      error, LEVADA_INVALID, "page %zu of %s is %s, and the first is %s: expected pages of one size and type",
      index + 1, reader->name, shape_describe(&out_page->form.shape).text, shape_describe(&self->page_form.shape).text);
}

// ImageJ gives a very large stack only one directory, as tifffile does on request, and says so in the description.
static bool lists_too_few(const char *description, size_t planes) {
  static const char count[] = "\nimages=";
  if (*description == '{') return strstr(description, "\"truncated\": true");
  const char *found = strncmp(description, "ImageJ=", 7) == 0 ? strstr(description, count) : NULL;
  return found && strtoull(found + strlen(count), NULL, 10) > planes;
}

static levada_status survey(array_reader *reader, levada_error *error) {
  tiff_reader *self = reader->state;
  self->file = libtiff.ClientOpen("TIFF", "rm", reader, fetch, never_write, seek, keep_open, measure, NULL, NULL);
  if (!self->file) return refuse_damage(reader, error);
  tiff_page first, later;
  TRY(tiff_page_describe(reader, self->file, &first, error));
  self->page_form = first.form;
  self->previews = is_preview(self->file);
  const char *description = "";
  libtiff.GetField(self->file, TIFFTAG_IMAGEDESCRIPTION, &description);
  if (libtiff.LastDirectory(self->file) && lists_too_few(description, first.planar ? first.map.stored : 1))
    return levada_fail(error, LEVADA_INVALID,
                       "%s is a stack that lists only its first picture: save it as BigTIFF, or in a folder",
                       reader->name);
  for (bool ended = false;; first.size.pages++) {
    TRY(turn_page(reader, &ended, error));
    if (ended) break;
    TRY(describe_later(reader, first.size.pages, &later, error));
  }
  reader->form = picture_form(first.form.shape.dtype, first.size, first.form.colour);
  shape_bytes(&first.form.shape, &reader->page_bytes);
  return libtiff.SetDirectory(self->file, 0) ? LEVADA_OK : refuse_damage(reader, error);
}

static levada_status decode(array_reader *reader, void *to, levada_error *error) {
  tiff_reader *self = reader->state;
  bool ended = false;
  if (self->pages_done) TRY(turn_page(reader, &ended, error));
  if (ended) return refuse_damage(reader, error);
  tiff_page page;
  TRY(describe_later(reader, self->pages_done++, &page, error));
  tiff_leave(); // Only a complaint about the pixels counts, and not one about a tag that libtiff passed over.
  tiff_enter();
  return tiff_page_read(&page, reader->name, to, error);
}

// Gives a failure the closest cause that is known.
static levada_status conclude(array_reader *reader, levada_status status, bool strict, levada_error *error) {
  const tiff_reader *self = reader->state;
  tiff_complaint complaint = tiff_leave();
  if (self->fault.status != LEVADA_OK) return levada_fail(error, self->fault.status, "%s", self->fault.message);
  if (!*complaint.text || (status == LEVADA_OK && !strict)) return status;
  for (char *at = complaint.text; *at; at++)
    if (*at < ' ' || *at > '~') *at = ' ';
  return levada_fail(error, LEVADA_INVALID, "%s is a damaged TIFF file: %s", reader->name, complaint.text);
}

static levada_status open_tiff(array_reader *reader, levada_error *error) {
  int descriptor = -1;
  TRY(tiff_load(error));
  TRY(input_file(reader->input, &descriptor, error));
  tiff_enter();
  return conclude(reader, survey(reader, error), false, error);
}

static levada_status read_page(array_reader *reader, void *to, levada_error *error) {
  tiff_enter();
  return conclude(reader, decode(reader, to, error), true, error);
}

static void close_tiff(array_reader *reader) {
  const tiff_reader *self = reader->state;
  if (!self->file) return;
  tiff_enter();
  libtiff.Cleanup(self->file);
  tiff_leave();
}

const array_decoder tiff_decoder = {recognise, sizeof(tiff_reader), open_tiff, .page = read_page, .close = close_tiff};
