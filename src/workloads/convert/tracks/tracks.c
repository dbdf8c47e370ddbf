// The three conversions of tracks.
#include "workloads/convert/tracks/tracks.h"

static bool is_plt(const uint8_t *start, size_t size_bytes) { return track_recognise(FORMAT_PLT, start, size_bytes); }

static levada_status make_plt(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error) {
  return track_make_sample(FORMAT_PLT, out, size_bytes, seed, error);
}

const convert_task task_plt = {"plt",  "csv",   ".plt", ".csv", &track_read_plt, &track_points_to_csv, &track_write_csv,
                               is_plt, make_plt};

static bool is_gotrack(const uint8_t *start, size_t size_bytes) {
  return track_recognise(FORMAT_GOTRACK, start, size_bytes);
}

static levada_status make_gotrack(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error) {
  return track_make_sample(FORMAT_GOTRACK, out, size_bytes, seed, error);
}

const convert_task task_gotrack = {
    "gotrack",        "csv",      NULL,        ".csv", &track_read_gotrack, &track_points_to_csv,
    &track_write_csv, is_gotrack, make_gotrack};

static bool is_taxi(const uint8_t *start, size_t size_bytes) { return track_recognise(FORMAT_TAXI, start, size_bytes); }

static levada_status make_taxi(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error) {
  return track_make_sample(FORMAT_TAXI, out, size_bytes, seed, error);
}

const convert_task task_taxi = {"taxi",           "csv",   NULL,     ".csv", &track_read_taxi, &track_trips_to_csv,
                                &track_write_csv, is_taxi, make_taxi};
