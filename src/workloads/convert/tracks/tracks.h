// GeoLife, GO!Track and Porto taxi files to one CSV. A reader finds the table's layout and cuts it into whole rows, a
// transform turns rows of points or of trips into CSV, and the writer reports the first fault.
#ifndef LEVADA_CONVERT_TRACKS_H
#define LEVADA_CONVERT_TRACKS_H

#include "engine/base/portable.h"
#include "workloads/convert/task.h"

#include <string.h>

#include "workloads/convert/tracks/track_cells.cl"
#include "workloads/convert/tracks/track_times.cl"

#include "workloads/convert/tracks/track_points.cl"

// What the chunks hold.
#define TRACK_POINT_ROWS "point-rows"
#define TRACK_TRIP_ROWS "trip-rows"
#define TRACK_CSV "track-csv"

// The rows of a chunk of points become at most so many times its room. The reader sees to that.
enum { TRACK_POINTS_SWELL = 3 };
// A trip's name is repeated for each of its points, so it is kept shorter than other names.
enum { TRACK_MOST_TRIP_NAME = 64 };

typedef enum track_format { FORMAT_PLT, FORMAT_GOTRACK, FORMAT_TAXI } track_format;

extern const flow_reader track_read_plt, track_read_gotrack, track_read_taxi;
extern const flow_transform track_points_to_csv, track_trips_to_csv;
extern const flow_writer track_write_csv;

// Reads what stands before the first row of data, and fills in the layout in `head`, whose `order` is the user's.
levada_status track_read_heading(reading *self, track_format format, track_head *head, levada_error *error);

// As a task's `recognise`.
bool track_recognise(track_format format, const uint8_t *start, size_t size_bytes);

// As a task's `make_sample`.
levada_status track_make_sample(track_format format, output *out, uint64_t size_bytes, uint64_t seed,
                                levada_error *error);

typedef struct track_census {
  size_t line_ends; // CR LF is one.
  bool odd_quotes;
} track_census;
track_census track_count(const uint8_t *text, size_t size_bytes);

// A sink for the rows of `out`. It needs no limit, since a transform's room is enough for any chunk.
static inline track_sink track_open_sink(levada_chunk *out) {
  return (track_sink){chunk_bytes(out) + sizeof(track_tally), 0, UINT32_MAX};
}

// Completes `out`, whose rows are in `sink`.
static inline void track_close_sink(track_sink *sink, const track_tally *tally, const levada_chunk *in,
                                    levada_chunk *out) {
  if (tally->fault.kind != FAULT_NONE) {
    sink->size = (levada_u32)in->size_bytes;
    memcpy(sink->to, chunk_view(in), sink->size);
  }
  memcpy(chunk_bytes(out), tally, sizeof *tally);
  out->size_bytes = sizeof *tally + sink->size;
}

#endif
