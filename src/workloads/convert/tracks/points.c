// Rows of points to CSV. Rows as programs write them are matched and copied in vectors. Any other row, and so every
// fault, is left to track_points.cl, which defines the result.
#include "workloads/convert/tracks/lanes.h"

extern const char embedded_track_cells_cl[], embedded_track_times_cl[], embedded_track_points_cl[],
    embedded_track_kernel_cl[];

enum { MOST_QUICK_COLUMNS = 64, SHORT_NAME = 2 * LANES, CLOCK_BYTES = 8, MOST_QUICK_FEET_DIGITS = 15 };

typedef struct quick {
  const uint8_t *text;
  const track_head *head;
  uint8_t roles[MOST_QUICK_COLUMNS]; // ROLE_COUNT for a column that is left out.
  uint8_t given_name[TRACK_MOST_NAME + 3];
  bool guarded;

  // The last date, as it was written and as it will be. Most rows repeat it.
  lanes date_text;
  uint32_t date_size;
  uint8_t date[LANES];

  // The row at hand.
  const uint8_t *name, *clock; // `clock` is null if it is in `moment`.
  uint32_t name_size;
  track_moment moment;
  plain_number numbers[ROLE_DAYS + 1];
} quick;

// False for a layout that has no quick rows.
static bool quick_init(quick *self, const uint8_t *text) {
  const track_head *head = (const track_head *)text;
  *self = (quick){.text = text, .head = head};
  if (head->columns > MOST_QUICK_COLUMNS || head->separator == ' ' || head->ending != ENDING_WHOLE) return false;
  memset(self->roles, ROLE_COUNT, sizeof self->roles);
  for (int role = 0; role < ROLE_COUNT; role++)
    if (head->column_of[role] != TRACK_ABSENT) self->roles[head->column_of[role]] = (uint8_t)role;
  if (head->column_of[ROLE_TRACK] != TRACK_ABSENT) return true;
  track_name name;
  track_sink sink = {self->given_name, 0, sizeof self->given_name};
  if (track_read_name(text, (track_span){0, head->name_bytes}, TRACK_MOST_NAME, &name) != FAULT_NONE) return false;
  track_put_name(&sink, text, &name);
  self->name = self->given_name;
  self->name_size = sink.size;
  self->guarded = name.guarded;
  return true;
}

// The first byte that is a control character, a quote, or one of the three given.
static inline const uint8_t *find_stop(const uint8_t *at, uint8_t first, uint8_t second, uint8_t third) {
  for (;; at += LANES) {
    const lanes bytes = lanes_load(at);
    const uint32_t stops =
        lanes_mask((bytes < ' ') | (bytes == '"') | (bytes == first) | (bytes == second) | (bytes == third));
    if (stops) return at + __builtin_ctz(stops);
  }
}

static track_span rest_of_cell(const quick *self, const uint8_t *at) {
  const uint8_t *end = find_stop(at, (uint8_t)self->head->separator, 0, 0);
  return (track_span){(levada_u32)(at - self->text), (levada_u32)(end - self->text)};
}

// Each of the matchers gives the end of its match, or null.

static const uint8_t *match_new_date(quick *self, const uint8_t *at) {
  track_span rest = rest_of_cell(self, at);
  track_moment moment;
  if (track_read_date(self->text, &rest, self->head->order, &moment) != FAULT_NONE) return NULL;
  track_put_date(&(track_sink){self->date, 0, sizeof self->date}, &moment);
  const uint8_t *end = self->text + rest.at;
  self->date_text = lanes_load(at);
  self->date_size = end - at <= LANES ? (uint32_t)(end - at) : 0;
  return end;
}

static inline const uint8_t *match_date(quick *self, const uint8_t *at) {
  const uint32_t same = __builtin_ctz(~lanes_mask(lanes_load(at) == self->date_text));
  if (self->date_size == 0 || same < self->date_size || track_is_digit(at[self->date_size]))
    return match_new_date(self, at);
  return at + self->date_size;
}

static const uint8_t *match_other_clock(quick *self, const uint8_t *at) {
  const track_span rest = rest_of_cell(self, at);
  if (track_read_clock(self->text, rest, &self->moment) != FAULT_NONE) return NULL;
  if (self->head->geolife && !self->moment.zone) self->moment.zone = 'Z';
  self->clock = NULL;
  return self->text + rest.end;
}

static inline const uint8_t *match_clock(quick *self, const uint8_t *at) {
  const lanes least = {'0', '0', ':', '0', '0', ':', '0', '0'}, spread = {2, 9, 0, 5, 9, 0, 5, 9};
  const bool plain =
      (uint8_t)lanes_mask(lanes_load(at) - least <= spread) == 0xFF && at[0] * 10 + at[1] < '0' * 11 + 24;
  const uint8_t after = at[CLOCK_BYTES];
  if (!plain || !(after < ' ' || after == '"' || after == self->head->separator)) return match_other_clock(self, at);
  self->clock = at;
  return at + CLOCK_BYTES;
}

static inline const uint8_t *match_name(quick *self, const uint8_t *at) {
  const uint8_t *end = find_stop(at, (uint8_t)self->head->separator, ',', ';');
  const bool starts_well = track_is_digit(*at) || (*at | 0x20U) - 'a' < 26;
  self->name = at;
  self->name_size = (uint32_t)(end - at);
  return starts_well && end[-1] != ' ' && end - at <= TRACK_MOST_NAME ? end : NULL;
}

static inline const uint8_t *match_cell(quick *self, const uint8_t *at, int role, bool quoted) {
  const uint8_t separator = (uint8_t)self->head->separator;
  if (role <= ROLE_DAYS) {
    plain_number *number = &self->numbers[role];
    if (plain_number_match(at, quoted || separator != ',' ? ',' : '.', number)) return at + number->size;
    number->size = number->mark = 0;
    return role > ROLE_LONGITUDE ? at : NULL; // The cell must then be empty.
  }
  if (role == ROLE_TRACK) return match_name(self, at);
  if (role == ROLE_DATE) return match_date(self, at);
  if (role != ROLE_TIME) return find_stop(at, quoted ? 0 : separator, 0, 0);
  if (self->head->column_of[ROLE_DATE] == TRACK_ABSENT) {
    at = match_date(self, at);
    if (!at || (*at != ' ' && *at != 'T')) return NULL;
    at++;
  }
  return match_clock(self, at);
}

static inline const uint8_t *match_row(quick *self, const uint8_t *at) {
  const uint32_t columns = self->head->columns, separator = self->head->separator;
  for (uint32_t column = 0;;) {
    if (*at == '"') {
      at = match_cell(self, at + 1, self->roles[column], true);
      if (!at || *at++ != '"') return NULL;
    } else if (!(at = match_cell(self, at, self->roles[column], false))) {
      return NULL;
    }
    if (++column == columns) break;
    if (*at++ != separator) return NULL;
  }
  const plain_number *numbers = self->numbers, *altitude = &numbers[ROLE_ALTITUDE];
  if (!track_ends_line(*at) || !plain_number_is_within(&numbers[ROLE_LATITUDE], ROLE_LATITUDE) ||
      !plain_number_is_within(&numbers[ROLE_LONGITUDE], ROLE_LONGITUDE) ||
      (altitude->mark && altitude->mark != numbers[ROLE_LATITUDE].mark) ||
      (altitude->size && altitude->size - altitude->sign - (altitude->mark != 0) > MOST_QUICK_FEET_DIGITS))
    return NULL;
  while (track_ends_line(*at)) at++;
  return at;
}

static inline uint8_t *put_metres(uint8_t *to, const plain_number *feet) {
  const uint32_t point = feet->sign + feet->whole;
  uint64_t value = 0, unit = 1;
  for (uint32_t index = feet->sign; index < point; index++) value = value * 10 + feet->start[index] - '0';
  for (uint32_t index = point + 1; index < feet->size; index++, unit *= 10)
    value = value * 10 + feet->start[index] - '0';
  if (feet->sign && value == 777 * unit) return to;
  if (feet->sign && value != 0) *to++ = '-';
  value *= 3048;
  // The digits are written from the last, so their number is found first.
  const uint32_t decimals = 4 + (feet->mark ? feet->size - point - 1 : 0);
  uint32_t whole = 1;
  for (uint64_t tens = value / 100000; tens >= unit; tens /= 10) whole++;
  uint8_t *end = to + whole + 1 + decimals;
  for (uint8_t *digit = end - 1; digit > to + whole; value /= 10) *digit-- = (uint8_t)('0' + value % 10);
  to[whole] = '.';
  for (uint32_t index = whole; index-- > 0; value /= 10) to[index] = (uint8_t)('0' + value % 10);
  while (end[-1] == '0') end--;
  return end - (end[-1] == '.');
}

static inline uint8_t *put_row(const quick *self, uint8_t *to) {
  memcpy(to, self->name, SHORT_NAME);
  if (self->name_size > SHORT_NAME) memcpy(to, self->name, self->name_size);
  to += self->name_size;
  *to++ = ',';
  memcpy(to, self->date, sizeof self->date);
  to += TRACK_DATE_BYTES;
  if (self->clock) {
    *to++ = 'T';
    memcpy(to, self->clock, CLOCK_BYTES);
    to[CLOCK_BYTES] = 'Z';
    to += CLOCK_BYTES + self->head->geolife;
  } else {
    track_sink sink = {to, 0, TRACK_MOST_TIME_BYTES};
    track_put_clock(&sink, self->text, &self->moment);
    to += sink.size;
  }
  *to++ = ',';
  to = plain_number_put(to, &self->numbers[ROLE_LATITUDE]);
  to = plain_number_put(to, &self->numbers[ROLE_LONGITUDE]);
  const plain_number *altitude = &self->numbers[ROLE_ALTITUDE];
  if (altitude->size) to = self->head->geolife ? put_metres(to, altitude) : plain_number_put(to, altitude) - 1;
  *to = '\n';
  return to + 1;
}

// Converts rows from `at` on while they match, and gives the start of the first that does not.
static uint32_t convert_quickly(quick *self, uint32_t at, track_sink *sink, track_tally *tally) {
  const uint8_t *from = self->text + at, *end = self->text + self->head->end, *next;
  uint8_t *to = sink->to + sink->size;
  uint32_t points = 0;
  for (; from < end && (next = match_row(self, from)); from = next, points++) to = put_row(self, to);
  sink->size = (uint32_t)(to - sink->to);
  tally->points += points;
  if (self->guarded) tally->guarded_points += points;
  return (uint32_t)(from - self->text);
}

static void convert(const void *constants, cpu_isa isa, const levada_chunk *in, levada_chunk *out) {
  (void)constants;
  const uint8_t *text = chunk_view(in);
  const uint32_t end = ((const track_head *)text)->end;
  track_sink sink = track_open_sink(out);
  track_tally tally = {0};
  quick rows;
  const bool is_quick = isa != ISA_SCALAR && quick_init(&rows, text);
  for (uint32_t at = sizeof(track_head); at < end && tally.fault.kind == FAULT_NONE;) {
    if (is_quick && (at = convert_quickly(&rows, at, &sink, &tally)) == end) break;
    track_row row;
    track_point point;
    if (track_read_point(text, at, &row, &point)) {
      track_put_point(&sink, text, &point);
      tally.points++;
      tally.guarded_points += point.name.guarded;
    }
    tally.fault = row.fault;
    at = row.next;
  }
  track_close_sink(&sink, &tally, in, out);
}

// The head's share of the room covers the tally, and what vectors spoil past the last row.
static levada_status prepare(const levada_settings *settings, size_t in_room, void *constants, size_t *out_room,
                             levada_error *error) {
  (void)settings, (void)constants, (void)error;
  *out_room = TRACK_POINTS_SWELL * in_room;
  return LEVADA_OK;
}

static const levada_setting settings[] = {FLOW_TRANSFORM_SETTINGS, {NULL}};
static const char *const sources[] = {embedded_track_cells_cl, embedded_track_times_cl, embedded_track_points_cl,
                                      embedded_track_kernel_cl, NULL};

const flow_transform track_points_to_csv = {
    .type = FLOW_GPU_TRANSFORM("points-to-csv", "Turns the rows of a GeoLife or GO!Track file into CSV", settings),
    .takes = TRACK_POINT_ROWS,
    .gives = TRACK_CSV,
    .prepare = prepare,
    .convert = convert,
    .sources = sources,
};
