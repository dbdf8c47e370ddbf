// Cuts a table into chunks of whole rows. A row ends at CR or LF outside quotes, so the cut needs only their count.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/convert/tracks/lanes.h"

#include <strings.h>

// The longest row, unless `chunk_bytes` is more. The longest trip of the Porto data takes under 100 kB.
enum { MOST_POINT_BYTES = 64 << 10, MOST_TRIP_BYTES = 256 << 10 };
// Around the rows: the head, a line end that the file may lack, and the padding.
enum { FRAME_BYTES = sizeof(track_head) + 1 + TRACK_PADDING };

typedef struct table {
  track_format format;
  track_head head; // That of the next chunk.
  bool begun;
} table;

// Whether a byte is the last of LF, CR LF or a lone CR.
static inline bool ends_line_at(const uint8_t *text, size_t at, size_t size) {
  return text[at] == '\n' || (text[at] == '\r' && (at + 1 == size || text[at + 1] != '\n'));
}

track_census track_count(const uint8_t *text, size_t size_bytes) {
  track_census census = {0};
  size_t at = 0;
  lanes quotes = {0};
  while (at + LANES < size_bytes) {
    lanes ends = {0};
    // Unrolled, as Skylake runs so short a loop 40% slower when its branch happens to cross a 32-byte boundary.
    const size_t turns = size_min((size_bytes - at - 1) / LANES, UINT8_MAX);
#pragma GCC unroll 4
    for (size_t turn = 0; turn < turns; turn++, at += LANES) {
      const lanes bytes = lanes_load(text + at);
      ends -= (lanes)((bytes == '\n') | ((bytes == '\r') & ~(lanes_load(text + at + 1) == '\n')));
      quotes ^= (lanes)(bytes == '"');
    }
    for (int lane = 0; lane < LANES; lane++) census.line_ends += ends[lane];
  }
  census.odd_quotes = __builtin_parity(lanes_mask((lane_flags)quotes));
  for (; at < size_bytes; at++) {
    census.line_ends += ends_line_at(text, at, size_bytes);
    census.odd_quotes ^= text[at] == '"';
  }
  return census;
}

// The size of the whole rows at the start of `text`, and their lines. A CR at the very end waits for its LF.
static size_t find_cut(const uint8_t *text, size_t size, bool ended, size_t *out_lines) {
  track_census census = track_count(text, size);
  size_t cut = size;
  for (; cut > 0; cut--) {
    const uint8_t byte = text[cut - 1];
    if (byte > '"') continue;
    census.odd_quotes ^= byte == '"';
    if (!ends_line_at(text, cut - 1, size)) continue;
    if (!census.odd_quotes && (byte == '\n' || cut < size || ended)) break;
    census.line_ends--;
  }
  *out_lines = census.line_ends;
  return cut;
}

// Short rows may swell by more than the transform has room for, so a chunk takes only so many of them.
static size_t limit_rows(const reading *self, const uint8_t *text, size_t size, size_t *lines) {
  const table *state = self->state;
  size_t rows = (TRACK_POINTS_SWELL - 1) * (self->room - FRAME_BYTES) / (TRACK_MOST_GROWTH + state->head.name_bytes);
  if (state->format == FORMAT_TAXI || *lines <= rows) return size;
  size_t cut = 0;
  for (bool open = false; cut < size && rows > 0; cut++) {
    if (text[cut] > '"') continue;
    open ^= text[cut] == '"';
    rows -= !open && ends_line_at(text, cut, size);
  }
  *lines = track_count(text, cut).line_ends;
  return cut;
}

// A cut in the last cell shows if that is a time, a list or quoted. In a number or a name it cannot.
static void warn_of_bare_end(const reading *self, const track_head *head, uint8_t last_byte) {
  const int last = (int)head->columns - 1, *column_of = head->column_of;
  const bool unsure = column_of[ROLE_LATITUDE] == last || column_of[ROLE_LONGITUDE] == last ||
                      column_of[ROLE_ALTITUDE] == last || column_of[ROLE_TRACK] == last ||
                      column_of[ROLE_DATE] == last || (column_of[ROLE_PATH] >= 0 && column_of[ROLE_TIME] == last);
  if (unsure && last_byte != '"')
    flow_warn(self->actor, "%s, line %llu: the last row has no line end; check that its last value is not cut off",
              input_name(self->input), (unsigned long long)head->first_line);
}

static levada_status read_rows(reading *self, levada_chunk *chunk, bool *out_ended, levada_error *error) {
  table *state = self->state;
  track_head *head = &state->head;
  if (!state->begun) TRY(track_read_heading(self, state->format, head, error));
  state->begun = true;
  uint8_t *text = chunk_bytes(chunk) + sizeof *head;
  const size_t most = self->room - FRAME_BYTES;
  size_t size = 0, cut = 0, lines = 0;
  bool ended = head->ending != ENDING_WHOLE;
  for (size_t wanted = self->chunk_bytes; cut == 0 && !ended && size < most; wanted *= 2) {
    size_t got;
    if (wanted > most) wanted = most;
    TRY(input_read(self->input, text + size, wanted - size, &got, error));
    size += got;
    ended = size < wanted;
    cut = find_cut(text, size, ended, &lines);
  }
  *out_ended = size == 0;
  if (size == 0) return LEVADA_OK;
  if (cut > 0) {
    cut = limit_rows(self, text, cut, &lines);
    input_unread(self->input, text + cut, size - cut);
  } else {
    head->ending = ended ? ENDING_BARE : ENDING_OVERLONG;
    if (ended) warn_of_bare_end(self, head, text[size - 1]);
    text[size] = '\n';
    cut = size + 1;
  }
  memset(text + cut, 0, TRACK_PADDING);
  head->end = (levada_u32)(sizeof *head + cut);
  memcpy(chunk_bytes(chunk), head, sizeof *head);
  chunk->size_bytes = head->end + TRACK_PADDING;
  head->first_line += lines;
  return LEVADA_OK;
}

static levada_status choose_order(const levada_settings *settings, levada_u32 *out_order, levada_error *error) {
  static const char *const names[] = {"auto", [ORDER_DMY] = "dmy", [ORDER_MDY] = "mdy", [ORDER_YMD] = "ymd"};
  const char *given = levada_settings_get(settings, "date_order");
  for (*out_order = 0; *out_order < COUNT_OF(names); ++*out_order)
    if (strcasecmp(given, names[*out_order]) == 0) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID, "date_order is '%s': expected auto, dmy, mdy or ymd", given);
}

static levada_status measure(const levada_settings *settings, size_t chunk_bytes, size_t longest_row, size_t *out_room,
                             levada_error *error) {
  levada_u32 order;
  if (chunk_bytes > INPUT_MOST_PEEK) chunk_bytes = INPUT_MOST_PEEK; // No more can be put back.
  *out_room = FRAME_BYTES + (chunk_bytes > longest_row ? chunk_bytes : longest_row);
  return choose_order(settings, &order, error);
}

static levada_status measure_points(const levada_settings *settings, size_t chunk_bytes, size_t *out_room,
                                    levada_error *error) {
  return measure(settings, chunk_bytes, MOST_POINT_BYTES, out_room, error);
}

static levada_status measure_trips(const levada_settings *settings, size_t chunk_bytes, size_t *out_room,
                                   levada_error *error) {
  return measure(settings, chunk_bytes, MOST_TRIP_BYTES, out_room, error);
}

static levada_status open_as(reading *self, track_format format, levada_error *error) {
  table *state = self->state;
  state->format = format;
  return choose_order(self->settings, &state->head.order, error);
}

static levada_status open_plt(reading *self, levada_error *error) { return open_as(self, FORMAT_PLT, error); }
static levada_status open_gotrack(reading *self, levada_error *error) { return open_as(self, FORMAT_GOTRACK, error); }
static levada_status open_taxi(reading *self, levada_error *error) { return open_as(self, FORMAT_TAXI, error); }

#define TABLE_SETTINGS                                                                                                 \
  FLOW_READER_SETTINGS, { "date_order", "auto", "How to read a date such as 01/02/2014: dmy, mdy or ymd" }

static const levada_setting point_settings[] = {
    TABLE_SETTINGS, {"track", NULL, "The track's name, if no column has it; by default the file's name"}, {NULL}};
static const levada_setting trip_settings[] = {TABLE_SETTINGS, {NULL}};

const flow_reader track_read_plt = {
    .type = FLOW_READER("read-plt", "Reads the points of a GeoLife PLT file", point_settings),
    .gives = TRACK_POINT_ROWS,
    .state_bytes = sizeof(table),
    .measure = measure_points,
    .open = open_plt,
    .read = read_rows,
};

const flow_reader track_read_gotrack = {
    .type = FLOW_READER("read-gotrack", "Reads the points of a GO!Track table", point_settings),
    .gives = TRACK_POINT_ROWS,
    .state_bytes = sizeof(table),
    .measure = measure_points,
    .open = open_gotrack,
    .read = read_rows,
};

const flow_reader track_read_taxi = {
    .type = FLOW_READER("read-taxi", "Reads a table of Porto taxi trips", trip_settings),
    .gives = TRACK_TRIP_ROWS,
    .state_bytes = sizeof(table),
    .measure = measure_trips,
    .open = open_taxi,
    .read = read_rows,
};
