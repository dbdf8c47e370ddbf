// Random walks, written as the three data sets are.
#include "engine/base/error.h"
#include "engine/base/text.h"
#include "workloads/convert/tracks/tracks.h"

#include <levada/random.h>

#include <stdlib.h>
#include <time.h>

enum { DAY_SECONDS = 86400, DAYS_BEFORE_1970 = 25569, BATCH_BYTES = 1 << 16 };

typedef struct walk {
  levada_random random;
  double latitude, longitude, feet;
  time_t time;
  unsigned long long rows, track;
  text out;
} walk;

static double draw(walk *self, double low, double high) { return levada_random_uniform(&self->random, low, high); }

static void start_track(walk *self, double latitude, double longitude) {
  self->latitude = latitude + draw(self, -0.1, 0.1);
  self->longitude = longitude + draw(self, -0.1, 0.1);
  self->feet = draw(self, -50, 1500);
  self->time = (time_t)draw(self, 1.2e9, 1.45e9);
  self->track++;
}

static void step(walk *self) {
  self->latitude += draw(self, -3e-4, 3e-4);
  self->longitude += draw(self, -3e-4, 3e-4);
  self->feet += draw(self, -4, 4);
  self->time += (time_t)draw(self, 1, 10);
}

// With up to `decimals` digits after the point and no trailing zeros, and then `after`. It is far faster than printf.
static void put_decimal(walk *self, double value, int decimals, char after) {
  char digits[32], *at = digits + sizeof digits;
  *--at = 0;
  *--at = after;
  long long scaled = llround(fabs(value) * pow(10, decimals));
  for (; decimals > 0 && scaled % 10 == 0; decimals--) scaled /= 10;
  for (int place = -decimals; place <= 0 || scaled > 0; place++, scaled /= 10) {
    if (place == 0 && decimals > 0) *--at = '.';
    *--at = (char)('0' + scaled % 10);
  }
  if (value < 0) *--at = '-';
  text_append(&self->out, "%s", at);
}

static void put_time(walk *self, char between, const char *after) {
  struct tm civil;
  gmtime_r(&self->time, &civil);
  text_append(&self->out, "%d-%02d-%02d%c%02d:%02d:%02d%s", civil.tm_year + 1900, civil.tm_mon + 1, civil.tm_mday,
              between, civil.tm_hour, civil.tm_min, civil.tm_sec, after);
}

static void put_plt_row(walk *self) {
  if (self->rows == 0 || draw(self, 0, 1300) < 1) start_track(self, 39.98, 116.33);
  step(self);
  put_decimal(self, self->latitude, 6, ',');
  put_decimal(self, self->longitude, 6, ',');
  put_decimal(self, 0, 0, ',');
  put_decimal(self, draw(self, 0, 50) < 1 ? -777 : self->feet, self->track % 4 == 0, ',');
  put_decimal(self, DAYS_BEFORE_1970 + (double)self->time / DAY_SECONDS, 10, ',');
  put_time(self, ',', "\r\n");
}

static void put_gotrack_row(walk *self) {
  if (self->rows == 0 || draw(self, 0, 110) < 1) start_track(self, -10.92, -37.06);
  step(self);
  text_append(&self->out, "%llu,", self->rows + 1);
  put_decimal(self, self->latitude, 13, ',');
  put_decimal(self, self->longitude, 13, ',');
  text_append(&self->out, "%llu,\"", self->track);
  put_time(self, ' ', "\"\n");
}

static void put_taxi_row(walk *self) {
  start_track(self, 41.16, -8.62);
  const int taxi = 20000000 + (int)draw(self, 1, 1000);
  const int positions = draw(self, 0, 300) < 1 ? 0 : 1 + (int)(draw(self, 2, 12) * draw(self, 1, 13));
  text_append(&self->out, "\"%lld6%d\",\"B\",\"\",\"%d\",\"%d\",\"%lld\",\"A\",\"False\",\"[", (long long)self->time,
              taxi, (int)draw(self, 1, 64), taxi, (long long)self->time);
  for (int position = 0; position < positions; position++) {
    step(self);
    text_append(&self->out, "%s", position ? ",[" : "[");
    put_decimal(self, self->longitude, 6, ',');
    put_decimal(self, self->latitude, 6, ']');
  }
  text_append(&self->out, "]\"\n");
}

levada_status track_make_sample(track_format format, output *out, uint64_t size_bytes, uint64_t seed,
                                levada_error *error) {
  static const struct {
    const char *header;
    void (*put_row)(walk *self);
  } formats[] = {
      [FORMAT_PLT] = {"Geolife trajectory\r\nWGS 84\r\nAltitude is in Feet\r\nReserved 3\r\n"
                      "0,2,255,My Track,0,0,2,8421376\r\n0\r\n",
                      put_plt_row},
      [FORMAT_GOTRACK] = {"\"id\",\"latitude\",\"longitude\",\"track_id\",\"time\"\n", put_gotrack_row},
      [FORMAT_TAXI] = {"\"TRIP_ID\",\"CALL_TYPE\",\"ORIGIN_CALL\",\"ORIGIN_STAND\",\"TAXI_ID\",\"TIMESTAMP\","
                       "\"DAY_TYPE\",\"MISSING_DATA\",\"POLYLINE\"\n",
                       put_taxi_row},
  };
  walk self = {.random = levada_random_start(seed, format)};
  levada_status status = LEVADA_OK;
  text_append(&self.out, "%s", formats[format].header);
  for (bool full = false; !full && status == LEVADA_OK; self.rows++) {
    formats[format].put_row(&self);
    full = output_offset(out) + self.out.length >= size_bytes;
    if (self.out.failed) {
      status = fail_memory(error, "a sample of tracks");
    } else if (full || self.out.length >= BATCH_BYTES) {
      status = output_write(out, self.out.data, self.out.length, error);
      self.out.length = 0;
    }
  }
  text_deinit(&self.out);
  return status;
}
