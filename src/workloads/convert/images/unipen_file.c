// A statement is a keyword at a line's start and all up to the next. Each .PEN_DOWN or .PEN_UP that has points is a
// stroke (the format says "component"), and strokes are numbered from 0 in the file, or from the last .START_SET.
#include "workloads/convert/images/unipen_file.h"

#include "engine/base/sizes.h"
#include "workloads/convert/images/unipen_syntax.h"

#include <inttypes.h>
#include <stdlib.h>

enum { KEPT_POINTS = 1 << 21, KEPT_STROKES = 1 << 18, MOST_WAITING_BYTES = 32 << 20 };

typedef struct stroke {
  uint64_t first, count; // Among all the file's points.
  bool down, used;
} stroke;

typedef struct waiting {
  struct waiting *next;
  uint64_t line_number, needed; // It is whole once the file has so many strokes.
  size_t size_bytes, range_count;
  char *label;
  pen_range ranges[]; // With the file's numbers of strokes. The label follows.
} waiting;

typedef enum statement { NONE, OTHER, PEN_DOWN, PEN_UP } statement;

struct unipen_file {
  levada_actor *actor;
  line_source lines;
  pen_columns columns;
  statement statement;
  bool ended, lifts_unsaid; // The second: some stroke ended with no .PEN_UP.
  uint64_t point_count, stroke_start, stroke_count, set_start;
  uint64_t unused_strokes, stray_lines;
  waiting *first, *last, *given;
  waiting *open; // Names no strokes, so it has those up to the next segment.
  size_t waiting_bytes;

  // Only the pages that are used take memory.
  pen_point points[KEPT_POINTS], given_points[UNIPEN_MOST_POINTS];
  stroke strokes[KEPT_STROKES];
  bool joined[UNIPEN_MOST_POINTS];
};

levada_status unipen_file_open(input *in, levada_actor *actor, unipen_file **out_file, levada_error *error) {
  unipen_file *self = *out_file = malloc(sizeof *self);
  if (!self) return fail_memory(error, input_name(in));
  memset(self, 0, offsetof(unipen_file, points));
  self->actor = actor;
  self->columns = (pen_columns){2, 0, 1};
  levada_status status = line_source_init(&self->lines, in, error);
  if (status == LEVADA_OK) return LEVADA_OK;
  unipen_file_close(self);
  *out_file = NULL;
  return status;
}

void unipen_file_close(unipen_file *self) {
  if (!self) return;
  for (waiting *next = NULL; self->first; self->first = next) {
    next = self->first->next;
    free(self->first);
  }
  free(self->given);
  line_source_deinit(&self->lines);
  free(self);
}

static void end_stroke(unipen_file *self) {
  if (self->point_count == self->stroke_start) return;
  const bool down = self->statement == PEN_DOWN;
  self->strokes[self->stroke_count++ % KEPT_STROKES] =
      (stroke){self->stroke_start, self->point_count - self->stroke_start, down};
  self->unused_strokes += down;
  self->stroke_start = self->point_count;
}

static levada_status end_open_segment(unipen_file *self, levada_error *error) {
  waiting *segment = self->open;
  self->open = NULL;
  if (!segment) return LEVADA_OK;
  if (segment->ranges[0].first_stroke == self->stroke_count)
    return line_source_refuse(&self->lines, segment->line_number, error,
                              "the segment names no strokes and none follows it, so the file may be cut off");
  segment->needed = self->stroke_count;
  segment->ranges[0].last_stroke = self->stroke_count - 1;
  return LEVADA_OK;
}

static levada_status end_set(unipen_file *self, levada_error *error) {
  TRY(end_open_segment(self, error));
  for (const waiting *segment = self->first; segment; segment = segment->next)
    if (segment->needed > self->stroke_count)
      return line_source_refuse(&self->lines, segment->line_number, error,
                                "the segment needs stroke %" PRIu64 ", but the %s at line %" PRIu64 " after %" PRIu64
                                " strokes",
                                segment->needed - 1 - self->set_start, self->ended ? "file is cut off" : "set ends",
                                self->lines.number, self->stroke_count - self->set_start);
  self->set_start = self->stroke_count;
  return LEVADA_OK;
}

static levada_status read_ranges(unipen_file *self, waiting *segment, line ranges, levada_error *error) {
  if (line_length(ranges) == 0 || unipen_word_is(ranges, "?")) {
    segment->ranges[0] = (pen_range){self->stroke_count, .last_point = UINT64_MAX};
    segment->needed = UINT64_MAX;
    self->open = segment;
    return LEVADA_OK;
  }
  line rest = ranges;
  for (pen_range *range = segment->ranges; range < segment->ranges + segment->range_count; range++) {
    if (!unipen_take_range(&rest, range))
      return line_source_refuse(&self->lines, self->lines.number, error,
                                "found '%s' where strokes such as 6, 6-7 or 6:2-7:9,12 should be",
                                line_quote(ranges).text);
    range->first_stroke += self->set_start;
    range->last_stroke += self->set_start;
    segment->needed = size_max(segment->needed, range->last_stroke + 1);
  }
  return LEVADA_OK;
}

// segment = level, [ranges, [quality]], [label]
static levada_status add_segment(unipen_file *self, line rest, levada_error *error) {
  TRY(end_open_segment(self, error));
  line words[3] = {{rest.end, rest.end}, {rest.end, rest.end}};
  for (size_t i = 0; i < COUNT_OF(words) && *rest.start != '"'; i++) words[i] = unipen_take_word(&rest);
  size_t range_count = 1;
  for (const char *at = words[1].start; at < words[1].end; at++) range_count += *at == ',';
  const size_t size_bytes = sizeof(waiting) + range_count * sizeof(pen_range) + line_length(rest) + 1;
  if (self->waiting_bytes + size_bytes > MOST_WAITING_BYTES)
    return line_source_refuse(&self->lines, self->lines.number, error,
                              "over %d MiB of segments wait for their strokes; split the file",
                              MOST_WAITING_BYTES >> 20);
  waiting *segment = malloc(size_bytes);
  if (!segment) return fail_memory(error, "a segment");
  *segment = (waiting){NULL, self->lines.number, 0, size_bytes, range_count, (char *)(segment->ranges + range_count)};
  *(self->first ? &self->last->next : &self->first) = segment;
  self->last = segment;
  self->waiting_bytes += size_bytes;
  if (!unipen_read_label(rest, segment->label))
    return line_source_refuse(
        &self->lines, self->lines.number, error,
        "the label '%s' must end with a quote on its line, and have up to %d bytes, none of them 0",
        line_quote(rest).text, UNIPEN_MOST_LABEL);
  return read_ranges(self, segment, words[1], error);
}

static levada_status read_data(unipen_file *self, line text, levada_error *error) {
  pen_point point;
  if (self->statement == NONE)
    return line_source_refuse(&self->lines, self->lines.number, error,
                              "found '%s' where a keyword of UNIPEN, such as .SEGMENT, should be",
                              line_quote(text).text);
  const bool is_point = unipen_read_point(text, &self->columns, &point);
  if (self->statement == OTHER)
    self->stray_lines += is_point;
  else if (is_point)
    self->points[self->point_count++ % KEPT_POINTS] = point;
  else
    return line_source_refuse(&self->lines, self->lines.number, error,
                              "found '%s' where a point of %zu numbers should be; .COORD declares other columns",
                              line_quote(text).text, self->columns.count);
  return LEVADA_OK;
}

static levada_status read_statement(unipen_file *self, line rest, levada_error *error) {
  const line keyword = unipen_take_word(&rest);
  const statement next = unipen_word_is(keyword, ".PEN_DOWN") ? PEN_DOWN
                         : unipen_word_is(keyword, ".PEN_UP") ? PEN_UP
                                                              : OTHER;
  self->lifts_unsaid |= self->statement == PEN_DOWN && next != PEN_UP;
  end_stroke(self);
  self->statement = next;
  if (next != OTHER) return line_length(rest) > 0 ? read_data(self, rest, error) : LEVADA_OK;
  if (unipen_word_is(keyword, ".SEGMENT")) return add_segment(self, rest, error);
  if (unipen_word_is(keyword, ".START_SET")) return end_set(self, error);
  if (unipen_word_is(keyword, ".COORD") && !unipen_read_columns(rest, &self->columns))
    return line_source_refuse(&self->lines, self->lines.number, error,
                              ".COORD has '%s', but needs X and Y among at most %d columns", line_quote(rest).text,
                              UNIPEN_MOST_COLUMNS);
  return LEVADA_OK;
}

static void read_plain_points(unipen_file *self) {
  if (self->statement < PEN_DOWN || self->columns.count != 2 || self->columns.x != 0) return;
  const char *at = self->lines.at, *next = NULL;
  uint64_t count = self->point_count;
  for (pen_point point; at < self->lines.end && (next = unipen_read_plain_point(at, &point)); at = next)
    self->points[count++ % KEPT_POINTS] = point;
  self->lines.at = at;
  self->lines.number += count - self->point_count;
  self->point_count = count;
}

static levada_status read_on(unipen_file *self, levada_error *error) {
  read_plain_points(self);
  line text;
  TRY(line_source_next(&self->lines, &text, error));
  if (text.start) return unipen_is_keyword(text) ? read_statement(self, text, error) : read_data(self, text, error);
  self->ended = true;
  if (self->statement == PEN_DOWN && !self->lifts_unsaid)
    return levada_fail(error, LEVADA_INVALID,
                       "%s is cut off at line %" PRIu64 ", with the pen down; if it is whole, end it with .PEN_UP",
                       input_name(self->lines.input), self->lines.number);
  end_stroke(self);
  return end_set(self, error);
}

static levada_status gather_stroke(unipen_file *self, const pen_range *range, uint64_t number, size_t *count,
                                   levada_error *error) {
  const uint64_t line_number = self->given->line_number;
  stroke *found = &self->strokes[number % KEPT_STROKES];
  if (self->stroke_count - number > KEPT_STROKES || self->point_count - found->first > KEPT_POINTS)
    return line_source_refuse(&self->lines, line_number, error,
                              "the segment's strokes lie over %d points or %d strokes back; split the file",
                              KEPT_POINTS, KEPT_STROKES);
  const uint64_t first = number == range->first_stroke ? range->first_point : 0;
  const uint64_t last =
      number == range->last_stroke && range->last_point != UINT64_MAX ? range->last_point : found->count - 1;
  if (size_max(first, last) >= found->count)
    return line_source_refuse(&self->lines, line_number, error,
                              "the segment names point %zu of a stroke of %" PRIu64 " points, which count from 0",
                              size_max(first, last), found->count);
  if (!found->down) return LEVADA_OK;
  if (last - first >= UNIPEN_MOST_POINTS - *count)
    return line_source_refuse(&self->lines, line_number, error, "the segment has over %d points; split it",
                              UNIPEN_MOST_POINTS);
  self->unused_strokes -= !found->used;
  found->used = true;
  for (uint64_t i = first; i <= last; i++, ++*count) {
    self->given_points[*count] = self->points[(found->first + i) % KEPT_POINTS];
    self->joined[*count] = i > first;
  }
  return LEVADA_OK;
}

static levada_status finish(const unipen_file *self, levada_error *error) {
  if (!self->given)
    return levada_fail(error, LEVADA_INVALID, "%s holds no image: up to line %" PRIu64 ", it has no .SEGMENT",
                       input_name(self->lines.input), self->lines.number);
  if (self->unused_strokes > 0)
    flow_warn(self->actor, "strokes that are in no segment were left out: %" PRIu64, self->unused_strokes);
  if (self->stray_lines > 0)
    flow_warn(self->actor, "lines of numbers that follow neither .PEN_DOWN nor .PEN_UP were left out: %" PRIu64,
              self->stray_lines);
  return LEVADA_OK;
}

levada_status unipen_file_next(unipen_file *self, pen_segment *out_segment, levada_error *error) {
  *out_segment = (pen_segment){0};
  while (!self->ended && (!self->first || self->first->needed > self->stroke_count)) TRY(read_on(self, error));
  if (!self->first) return finish(self, error);
  free(self->given);
  const waiting *segment = self->given = self->first;
  self->first = segment->next;
  self->waiting_bytes -= segment->size_bytes;
  size_t count = 0;
  for (const pen_range *range = segment->ranges; range < segment->ranges + segment->range_count; range++)
    for (uint64_t number = range->first_stroke; number <= range->last_stroke; number++)
      TRY(gather_stroke(self, range, number, &count, error));
  *out_segment = (pen_segment){segment->label, count, self->given_points, self->joined};
  return LEVADA_OK;
}
