// Rows of taxi trips to CSV. A trip has its start, and a list of positions that are 15 seconds apart.
#include "workloads/convert/tracks/lanes.h"

#include <time.h>

enum { STEP_SECONDS = 15, DAY_SECONDS = 86400, LAST_YEAR = 9999 };
enum { LEAD_BYTES = TRACK_MOST_TRIP_NAME + 3 + TRACK_MOST_TIME_BYTES + 2, SHORT_LEAD = 3 * LANES };
// The shortest position, "[0,0],", swells most: to the lead and "0,0,\n".
enum { SWELL = (LEAD_BYTES + 5) / 6 + 1 };

typedef struct trip {
  const uint8_t *text;
  track_row row;
  track_name name;
  track_moment moment;
  uint8_t lead[LEAD_BYTES]; // "name,time,", right but for the clock.
  uint32_t lead_size, clock_at;
} trip;

// Unix time, or a date and clock.
static bool read_start(trip *self) {
  const track_head *head = (const track_head *)self->text;
  track_number number;
  if (track_read_number(self->text, self->row.cells[ROLE_TIME], &number) != FAULT_NONE)
    return track_read_time(self->text, head, &self->row, &self->moment);
  const uint64_t twice = track_twice(self->text, &number);
  const time_t seconds = (time_t)(twice / 2);
  struct tm civil;
  // 1.37E+09 is what a spreadsheet leaves of a time in a narrow column.
  const bool whole = twice % 2 == 0 && number.point <= number.digits;
  if (number.negative || !whole || !gmtime_r(&seconds, &civil) || civil.tm_year + 1900 > LAST_YEAR)
    return track_check(&self->row, FAULT_EPOCH, ROLE_TIME);
  self->moment =
      (track_moment){civil.tm_year + 1900, civil.tm_mon + 1, civil.tm_mday, (int)(seconds % DAY_SECONDS), .zone = 'Z'};
  return true;
}

static void make_lead(trip *self) {
  track_sink sink = {self->lead, 0, sizeof self->lead};
  track_put_name(&sink, self->text, &self->name);
  track_put(&sink, ',');
  track_put_date(&sink, &self->moment);
  self->clock_at = sink.size + 1;
  track_put_clock(&sink, self->text, &self->moment);
  track_put(&sink, ',');
  self->lead_size = sink.size;
}

static bool start_next_day(trip *self) {
  track_moment *moment = &self->moment;
  moment->second -= DAY_SECONDS;
  if (++moment->day > track_days_in(moment->year, moment->month)) {
    moment->day = 1;
    moment->year += moment->month / 12;
    moment->month = moment->month % 12 + 1;
  }
  make_lead(self);
  return track_check(&self->row, moment->year > LAST_YEAR ? FAULT_EPOCH : FAULT_NONE, ROLE_TIME);
}

static inline void put_lead(const trip *self, track_sink *sink) {
  uint8_t *to = sink->to + sink->size;
  memcpy(to, self->lead, SHORT_LEAD);
  if (self->lead_size > SHORT_LEAD) memcpy(to, self->lead, self->lead_size);
  // Hours, minutes and seconds lie three bytes apart in a word, and are split into digits together.
  const uint32_t second = (uint32_t)self->moment.second;
  const uint64_t parts = second / 3600 | (uint64_t)(second / 60 % 60) << 24 | (uint64_t)(second % 60) << 48;
  const uint64_t tens = parts * 103 >> 10 & 0x000F00000F00000F;
  const uint64_t clock = tens | (parts - 10 * tens) << 8 | 0x30303A30303A3030;
  memcpy(to + self->clock_at, &clock, sizeof clock);
  sink->size += self->lead_size;
}

static inline void skip_space(const uint8_t *text, track_span *rest) {
  while (track_is_blank(track_first(text, *rest)) || track_ends_line(track_first(text, *rest))) rest->at++;
}

static inline bool take_sign(const uint8_t *text, track_span *rest, uint8_t sign) {
  if (track_take(text, rest, sign)) return true;
  skip_space(text, rest);
  return track_take(text, rest, sign);
}

// Converts a position as programs write it, or else does nothing.
static inline bool put_plain_position(const uint8_t *text, track_span *rest, track_sink *sink) {
  const uint8_t *at = text + rest->at;
  plain_number longitude, latitude;
  if (*at != '[' || !plain_number_match(at + 1, '.', &longitude)) return false;
  at += 1 + longitude.size;
  if (*at++ != ',') return false;
  if (*at == ' ') at++;
  if (!plain_number_match(at, '.', &latitude)) return false;
  at += latitude.size;
  if (*at != ']' || at >= text + rest->end) return false;
  if (!plain_number_is_within(&longitude, ROLE_LONGITUDE) || !plain_number_is_within(&latitude, ROLE_LATITUDE))
    return false;
  rest->at = (uint32_t)(at + 1 - text);
  uint8_t *to = plain_number_put(plain_number_put(sink->to + sink->size, &latitude), &longitude);
  *to = '\n';
  sink->size = (uint32_t)(to + 1 - sink->to);
  return true;
}

static bool refuse_path(trip *self, track_span rest) {
  self->row.cells[ROLE_PATH] = rest;
  return track_check(&self->row, FAULT_PATH, ROLE_PATH);
}

// position = '[' longitude ',' latitude ']'
static bool put_position(trip *self, track_span *rest, track_sink *sink) {
  const uint8_t *text = self->text;
  const track_span start = *rest;
  track_number numbers[2];
  if (!take_sign(text, rest, '[')) return refuse_path(self, start);
  for (int role = ROLE_LONGITUDE; role >= ROLE_LATITUDE; role--) {
    skip_space(text, rest);
    track_span *cell = &self->row.cells[role];
    cell->at = rest->at;
    while (track_first(text, *rest) > ' ' && text[rest->at] != ',' && text[rest->at] != ']') rest->at++;
    cell->end = rest->at;
    if (!take_sign(text, rest, role == ROLE_LONGITUDE ? ',' : ']')) return refuse_path(self, start);
  }
  for (int role = ROLE_LATITUDE; role <= ROLE_LONGITUDE; role++) {
    if (!track_check(&self->row, track_read_number(text, self->row.cells[role], &numbers[role]), role) ||
        !track_check(&self->row, track_check_range(text, &numbers[role], role), role))
      return false;
    track_put_number(sink, text, &numbers[role], false);
    track_put(sink, ',');
  }
  track_put(sink, '\n');
  return true;
}

// path = '[' [position {',' position}] ']'
//
// Counts the positions in the row's `fault.count`, where a fault needs them.
static bool put_path(trip *self, bool quick, track_sink *shared_sink) {
  const uint8_t *text = self->text;
  track_span rest = self->row.cells[ROLE_PATH];
  self->row.fault.count = 0;
  if (rest.at == rest.end && ((const track_head *)text)->ending == ENDING_WHOLE) return true;
  if (!take_sign(text, &rest, '[')) return refuse_path(self, rest);
  if (!take_sign(text, &rest, ']')) {
    track_sink sink = *shared_sink;
    make_lead(self);
    do {
      self->row.fault.count++;
      if (self->moment.second >= DAY_SECONDS && !start_next_day(self)) return false;
      put_lead(self, &sink);
      self->moment.second += STEP_SECONDS;
      track_take(text, &rest, ' ');
      if (!(quick && put_plain_position(text, &rest, &sink)) && !put_position(self, &rest, &sink)) return false;
    } while (take_sign(text, &rest, ','));
    if (!take_sign(text, &rest, ']')) return refuse_path(self, rest);
    *shared_sink = sink;
  }
  skip_space(text, &rest);
  return rest.at == rest.end || refuse_path(self, rest);
}

static void count_trip(const trip *self, track_tally *tally) {
  const track_span gaps = self->row.cells[ROLE_GAPS];
  const uint32_t points = self->row.fault.count, answer = track_first(self->text, gaps) | 0x20;
  track_number id;
  tally->trips++;
  tally->points += points;
  tally->guarded_points += self->name.guarded ? points : 0;
  tally->empty_trips += points == 0;
  if (points == 0) return;
  tally->broken_trips += answer == 't' || answer == 'y' || answer == '1';
  tally->rounded_trips +=
      track_read_number(self->text, self->name.span, &id) == FAULT_NONE && id.mark && id.point > id.digits;
}

static void convert(const void *constants, cpu_isa isa, const levada_chunk *in, levada_chunk *out) {
  (void)constants;
  trip self = {.text = chunk_view(in)};
  const track_head *head = (const track_head *)self.text;
  track_row *row = &self.row;
  track_sink sink = track_open_sink(out);
  track_tally tally = {0};
  for (uint32_t at = sizeof *head; at < head->end && tally.fault.kind == FAULT_NONE; at = row->next) {
    if (track_read_row(self.text, (track_span){at, head->end}, head, row) &&
        track_check(row, track_read_name(self.text, row->cells[ROLE_TRACK], TRACK_MOST_TRIP_NAME, &self.name),
                    ROLE_TRACK) &&
        read_start(&self) && put_path(&self, isa != ISA_SCALAR, &sink))
      count_trip(&self, &tally);
    tally.fault = row->fault;
  }
  track_close_sink(&sink, &tally, in, out);
}

static levada_status prepare(const levada_settings *settings, size_t in_room, void *constants, size_t *out_room,
                             levada_error *error) {
  (void)settings, (void)constants, (void)error;
  *out_room = SWELL * in_room;
  return LEVADA_OK;
}

static const levada_setting settings[] = {FLOW_TRANSFORM_SETTINGS, {NULL}};

const flow_transform track_trips_to_csv = {
    .type = FLOW_TRANSFORM("trips-to-csv", "Turns taxi trips into CSV, one row for each position", settings),
    .takes = TRACK_TRIP_ROWS,
    .gives = TRACK_CSV,
    .prepare = prepare,
    .convert = convert,
};
