// Draws each segment of a UNIPEN file on a square page.
//
// The reader's chunk is a head of pages with no labels. For each page there follow a drawing, its label padded to 4
// bytes, and its dots. The transform draws them.
#include "workloads/convert/images/pages.h"
#include "workloads/convert/images/samples.h"
#include "workloads/convert/images/unipen_syntax.h"
#include "workloads/convert/task.h"

#include <stdlib.h>

#define DRAWINGS "unipen-drawings"

enum { LEAST_SIZE = 2, MOST_SIZE = 2048, JOINED = 1 << 15 };

typedef struct drawing {
  uint32_t label_bytes, dot_count;
} drawing;

// A point on the page. `y` has JOINED if a line leads to it.
typedef struct dot {
  uint16_t x, y;
} dot;

typedef struct unipen_reader {
  unipen_file *file;
  page_shape shape;
  bool ended;
} unipen_reader;

static levada_status read_shape(const levada_settings *settings, page_shape *out_shape, levada_error *error) {
  int64_t size = 0;
  TRY(levada_settings_integer(settings, "size", LEAST_SIZE, MOST_SIZE, &size, error));
  *out_shape = (page_shape){(uint32_t)size, (uint32_t)size, 1, 1, PAGE_UNSIGNED};
  return LEVADA_OK;
}

// A chunk is full at `chunk_bytes`, before or after the transform, but the segment that fills it may be the largest.
static levada_status measure(const levada_settings *settings, size_t chunk_bytes, size_t *out_room,
                             levada_error *error) {
  page_shape shape;
  TRY(read_shape(settings, &shape, error));
  *out_room = sizeof(pages_head) + round_up(chunk_bytes, 8) + sizeof(drawing) + UNIPEN_MOST_LABEL + 1 +
              size_max(UNIPEN_MOST_POINTS * sizeof(dot), round_up(page_bytes(&shape), 8));
  return LEVADA_OK;
}

static levada_status open_reader(reading *self, levada_error *error) {
  unipen_reader *reader = self->state;
  TRY(read_shape(self->settings, &reader->shape, error));
  return unipen_file_open(self->input, self->actor, &reader->file, error);
}

static void close_reader(reading *self) { unipen_file_close(((unipen_reader *)self->state)->file); }

// The longer side of the points' box spans the page, and the shorter is centred. Y grows upwards.
static void place_dots(const pen_segment *segment, uint32_t size, dot *out_dots) {
  pen_point low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
  for (const pen_point *point = segment->points; point < segment->points + segment->count; point++) {
    low = (pen_point){point->x < low.x ? point->x : low.x, point->y < low.y ? point->y : low.y};
    high = (pen_point){point->x > high.x ? point->x : high.x, point->y > high.y ? point->y : high.y};
  }
  const double width = high.x - low.x, height = high.y - low.y, span = width > height ? width : height;
  const double scale = span > 0 ? (size - 1) / span : 0, middle = size / 2.0;
  for (size_t i = 0; i < segment->count; i++) {
    const int x = (int)((segment->points[i].x - low.x - width / 2) * scale + middle);
    const int y = (int)((high.y - segment->points[i].y - height / 2) * scale + middle);
    out_dots[i] = (dot){(uint16_t)x, (uint16_t)(y | (segment->joined[i] ? JOINED : 0))};
  }
}

static const char *label_of(const drawing *page) { return (const char *)(page + 1); }
static const dot *dots_of(const drawing *page) {
  return (const dot *)(label_of(page) + round_up(page->label_bytes, 4));
}
static const drawing *drawing_after(const drawing *page) { return (const drawing *)(dots_of(page) + page->dot_count); }

static levada_status read_drawings(reading *self, levada_chunk *chunk, bool *out_ended, levada_error *error) {
  unipen_reader *reader = self->state;
  pages_head *head = (pages_head *)chunk_bytes(chunk);
  *head = (pages_head){reader->shape};
  size_t in_bytes = 0, out_bytes = 0;
  while (!reader->ended && size_max(in_bytes, out_bytes) < self->chunk_bytes) {
    pen_segment segment;
    TRY(unipen_file_next(reader->file, &segment, error));
    reader->ended = !segment.label;
    if (reader->ended) break;
    drawing *page = (drawing *)((uint8_t *)(head + 1) + in_bytes);
    *page = (drawing){(uint32_t)strlen(segment.label) + 1, (uint32_t)segment.count};
    strncpy((char *)(page + 1), segment.label, round_up(page->label_bytes, 4));
    place_dots(&segment, reader->shape.width, (dot *)dots_of(page));
    in_bytes += (const uint8_t *)drawing_after(page) - (const uint8_t *)page;
    out_bytes += page->label_bytes + page_bytes(&reader->shape);
    head->starts++;
  }
  chunk->size_bytes = sizeof *head + in_bytes;
  *out_ended = head->starts == 0;
  return LEVADA_OK;
}

// One pixel for each step along the longer axis. On the other it is the nearest, or at a tie the one nearer to the end.
static void draw_line(uint8_t *pixels, int row_bits, int x, int y, int end_x, int end_y) {
  const int across = abs(end_x - x), down = abs(end_y - y);
  const int step_x = end_x < x ? -1 : 1, step_y = end_y < y ? -row_bits : row_bits;
  const int length = across > down ? across : down, rise = across > down ? down : across;
  const int along = across > down ? step_x : step_y, aside = across > down ? step_y : step_x;
  for (int i = 0, bit = y * row_bits + x, excess = -length; i <= length; i++) {
    pixels[bit >> 3] |= 0x80 >> (bit & 7);
    excess += 2 * rise;
    const int turns = -(excess >= 0);
    bit += along + (aside & turns);
    excess -= 2 * length & turns;
  }
}

static void draw_page(const drawing *page, const page_shape *shape, uint8_t *pixels) {
  memset(pixels, 0, page_bytes(shape));
  const dot *dots = dots_of(page);
  for (size_t i = 0; i < page->dot_count; i++) {
    const dot to = dots[i], from = to.y & JOINED ? dots[i - 1] : to;
    draw_line(pixels, 8 * (int)page_row_bytes(shape), from.x, from.y & ~JOINED, to.x, to.y & ~JOINED);
  }
}

static void draw(const void *constants, cpu_isa isa, const levada_chunk *in, levada_chunk *out) {
  (void)constants, (void)isa;
  pages_head *head = memcpy(chunk_bytes(out), chunk_view(in), sizeof *head);
  const drawing *first = (const drawing *)(chunk_view(in) + sizeof *head), *page = first;
  size_t labels_bytes = 0;
  for (uint32_t i = 0; i < head->starts; i++, page = drawing_after(page)) {
    memcpy(pages_labels(head) + labels_bytes, label_of(page), page->label_bytes);
    labels_bytes += page->label_bytes;
  }
  uint8_t *pixels = pages_end_labels(head, labels_bytes);
  page = first;
  for (uint32_t i = 0; i < head->starts; i++, page = drawing_after(page), pixels += page_bytes(&head->shape))
    draw_page(page, &head->shape, pixels);
  out->size_bytes = pixels - chunk_bytes(out);
}

static bool recognise(const uint8_t *start, size_t size_bytes) {
  static const char *const openers[] = {".VERSION", ".INCLUDE",  ".COMMENT",   ".DATA_SOURCE",
                                        ".DATA_ID", ".COORD",    ".HIERARCHY", ".LEXICON",
                                        ".SEGMENT", ".PEN_DOWN", ".START_SET", ".WRITER_ID"};
  const char *at = (const char *)start, *end = at + size_bytes;
  while (at < end && (line_is_blank(*at) || *at == '\n')) at++;
  const char *line_end = memchr(at, '\n', end - at);
  const line keyword = unipen_take_word(&(line){at, line_end ? line_end : end});
  for (size_t i = 0; i < COUNT_OF(openers); i++)
    if (unipen_word_is(keyword, openers[i])) return true;
  return false;
}

static const levada_setting reader_settings[] = {
    FLOW_READER_SETTINGS,
    {"size", "64", "The side of each page, in pixels"},
    {NULL},
};
static const levada_setting transform_settings[] = {FLOW_TRANSFORM_SETTINGS, {NULL}};

static const flow_reader read_unipen = {
    FLOW_READER("read-unipen", "Reads the segments of a UNIPEN file, and fits each to a page", reader_settings),
    .gives = DRAWINGS,
    .state_bytes = sizeof(unipen_reader),
    .measure = measure,
    .open = open_reader,
    .read = read_drawings,
    .close = close_reader,
};

static const flow_transform unipen_to_pages = {
    FLOW_TRANSFORM("unipen-to-pages", "Draws pen strokes as lines", transform_settings),
    .takes = DRAWINGS,
    .gives = PAGES,
    .prepare = pages_keep_room,
    .convert = draw,
};

const convert_task task_unipen = {
    "unipen",         "tiff",      ".unipen|.unp", TIFF_ENDINGS,  &read_unipen,
    &unipen_to_pages, &write_tiff, recognise,      sample_unipen,
};
