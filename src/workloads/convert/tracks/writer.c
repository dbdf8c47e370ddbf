// Writes the CSV of tracks, and puts the first fault into words.
#include "engine/base/error.h"
#include "engine/base/text.h"
#include "workloads/convert/tracks/tracks.h"

typedef struct totals {
  unsigned long long points, guarded_points, trips, empty_trips, broken_trips, rounded_trips;
} totals;

static const char *const role_names[ROLE_COUNT] = {
    [ROLE_LATITUDE] = "latitude", [ROLE_LONGITUDE] = "longitude", [ROLE_ALTITUDE] = "altitude",
    [ROLE_FLAG] = "third column", [ROLE_DAYS] = "day number",     [ROLE_TRACK] = "track",
    [ROLE_DATE] = "date",         [ROLE_TIME] = "time",           [ROLE_PATH] = "POLYLINE"};

static void explain_row(text *out, const track_head *head, const track_fault *fault, const char *row) {
  switch (fault->kind) {
  case FAULT_OVERLONG:
    text_append(out, "the row '%s' has not ended after %zu bytes: look for a quote that is not closed", row,
                head->end - sizeof *head - 1);
    if (head->end < INPUT_MOST_PEEK) text_append(out, ", or raise chunk_bytes");
    break;
  case FAULT_STRAY_QUOTE:
    text_append(out, "cell %u of '%s' has a stray quote: put the whole cell in quotes, and double those within it",
                fault->count, row);
    break;
  case FAULT_OPEN_QUOTE:
    text_append(out, "cell %u of '%s' has no closing quote: is the file cut off?", fault->count, row);
    break;
  default:
    text_append(out, "the row '%s' has %u %s, not %u: ", row, fault->count, fault->count == 1 ? "cell" : "cells",
                head->columns);
    text_append(out, "%s",
                fault->kind == FAULT_FEW_CELLS ? "complete or remove it"
                : head->separator == ','       ? "put quotes around values with a comma, such as a decimal one"
                                               : "put quotes around values that hold the separator");
  }
}

static void explain_date(text *out, const uint8_t *chunk, const track_fault *fault) {
  static const char *const orders[] = {[ORDER_DMY] = "day", [ORDER_MDY] = "month", [ORDER_YMD] = "year"};
  const levada_u32 order = ((const track_head *)chunk)->order;
  track_span rest = fault->found;
  track_number number;
  int first;
  const int digits = track_take_digits(chunk, &rest, 4, &first);
  if (fault->kind == FAULT_AMBIGUOUS)
    text_append(out, "is ambiguous: set date_order=dmy if the day comes first, or date_order=mdy if the month does%s",
                digits == 2 ? " (ymd for a year)" : "");
  else if (fault->kind == FAULT_NO_SUCH_DAY && order != ORDER_UNKNOWN && digits < 4)
    text_append(out, "is no day of the calendar when the %s comes first: correct it, or set date_order", orders[order]);
  else if (fault->kind == FAULT_NO_SUCH_DAY)
    text_append(out, "is no day of the calendar: correct it");
  else if (track_read_number(chunk, fault->found, &number) == FAULT_NONE)
    text_append(out, "is a bare number, whose unit and start are unknown: save the column as dates");
  else
    text_append(out, "has no date such as 2014-09-13, 9/13/2014 or 13 Sep 2014");
}

static void explain_cell(text *out, const uint8_t *chunk, const track_fault *fault) {
  const bool of_trip = ((const track_head *)chunk)->column_of[ROLE_PATH] != TRACK_ABSENT;
  switch (fault->kind) {
  case FAULT_NUMBER: text_append(out, "is not a number such as -8.25: correct it, or remove the row"); break;
  case FAULT_LONG_NUMBER:
    text_append(out, "has over %d digits, or an exponent beyond %d: round it", TRACK_MOST_DIGITS, TRACK_MOST_EXPONENT);
    break;
  case FAULT_THOUSANDS:
    text_append(out, "is ambiguous: write it with the row's decimal mark, and no separator of thousands");
    break;
  case FAULT_RANGE:
    text_append(out, "is outside %s: correct it, or remove the row",
                fault->role == ROLE_LATITUDE ? "-90 to 90" : "-180 to 180");
    break;
  case FAULT_NAME:
    text_append(out, "must have 1 to %d bytes, and no control characters",
                of_trip ? TRACK_MOST_TRIP_NAME : TRACK_MOST_NAME);
    break;
  case FAULT_CLOCK: text_append(out, "has no valid time of day, such as 07:24:32, 7:24 PM or 07:24:32.5+01:00"); break;
  case FAULT_SHORT_CLOCK: text_append(out, "looks cut off: if it is whole, add a line end after it"); break;
  case FAULT_EPOCH: text_append(out, "is not a full count of whole seconds, from 1970 to the year 9999"); break;
  case FAULT_PATH: text_append(out, "does not fit a list such as [[-8.61,41.14],[-8.62,41.15]]"); break;
  default: explain_date(out, chunk, fault);
  }
}

// `chunk` is the input chunk that has the fault.
static levada_status refuse(const writing *self, const uint8_t *chunk, const track_fault *fault, levada_error *error) {
  const track_head *head = (const track_head *)chunk;
  const unsigned long long line =
      head->first_line + track_count(chunk + sizeof *head, fault->row - sizeof *head).line_ends;
  const uint8_t *found = chunk + fault->found.at;
  size_t size = 0;
  while (size < fault->found.end - fault->found.at && (fault->role != ROLE_COUNT || !track_ends_line(found[size])))
    size++;
  text words = {0};
  if (fault->role == ROLE_COUNT) {
    explain_row(&words, head, fault, flow_quote(found, size).text);
  } else {
    if (head->column_of[ROLE_PATH] != TRACK_ABSENT && fault->role != ROLE_TRACK && fault->role != ROLE_TIME &&
        fault->count > 0)
      text_append(&words, "at position %u, ", fault->count);
    text_append(&words, "the %s '%s' ", role_names[fault->role], flow_quote(found, size).text);
    explain_cell(&words, chunk, fault);
  }
  const bool cut = head->ending == ENDING_BARE && fault->kind != FAULT_SHORT_CLOCK && fault->kind != FAULT_OPEN_QUOTE;
  const levada_status status = words.failed
                                   ? fail_memory(error, "a message")
                                   : levada_fail(error, LEVADA_INVALID, "%s, line %llu: %s%s", self->source, line,
                                                 words.data, cut ? "; the file ends here, and may be cut off" : "");
  text_deinit(&words);
  return status;
}

static levada_status write_header(writing *self, levada_error *error) {
  static const char header[] = "track,time,latitude,longitude,altitude_m\n";
  return output_write(self->output, header, sizeof header - 1, error);
}

static levada_status write_rows(writing *self, const levada_chunk *chunk, levada_error *error) {
  const track_tally *tally = (const track_tally *)chunk_view(chunk);
  const uint8_t *rows = (const uint8_t *)(tally + 1);
  if (tally->fault.kind != FAULT_NONE) return refuse(self, rows, &tally->fault, error);
  totals *sum = self->state;
  sum->points += tally->points;
  sum->guarded_points += tally->guarded_points;
  sum->trips += tally->trips;
  sum->empty_trips += tally->empty_trips;
  sum->broken_trips += tally->broken_trips;
  sum->rounded_trips += tally->rounded_trips;
  return output_lend(self->output, rows, chunk->size_bytes - sizeof *tally, error);
}

static void warn_of(const writing *self, const char *what, unsigned long long count, unsigned long long total) {
  if (count > 0) flow_warn(self->actor, "%s: %llu of %llu %s", self->source, count, total, what);
}

static levada_status report(writing *self, levada_error *error) {
  (void)error;
  const totals *sum = self->state;
  flow_count(self->actor, "points", sum->points);
  if (sum->trips > 0) {
    flow_count(self->actor, "trips", sum->trips);
    flow_count(self->actor, "empty_trips", sum->empty_trips);
  } else if (sum->points == 0) {
    flow_warn(self->actor, "%s has no points", self->source);
  }
  warn_of(self, "trips had no positions, and gave no rows", sum->empty_trips, sum->trips);
  warn_of(self, "trips had MISSING_DATA, so their times after a gap are too early", sum->broken_trips, sum->trips);
  warn_of(self, "trips had an id that a spreadsheet rounded, such as 1.37E+18, so several may share a track",
          sum->rounded_trips, sum->trips);
  warn_of(self, "points got an apostrophe before their track, which a spreadsheet would take for a formula",
          sum->guarded_points, sum->points);
  return LEVADA_OK;
}

static const levada_setting settings[] = {FLOW_WRITER_SETTINGS, {NULL}};

const flow_writer track_write_csv = {
    .type =
        FLOW_WRITER("write-tracks", "Writes points as CSV: track, time, latitude, longitude and altitude", settings),
    .takes = TRACK_CSV,
    .state_bytes = sizeof(totals),
    .open = write_header,
    .write = write_rows,
    .flush = report,
};
