#include "engine/device/bus.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"

#include <math.h>

enum { UP, DOWN };

typedef struct effort {
  size_t copy_bytes, copies;
  uint64_t least_ns;
} effort;

// A link takes a while to leave its idle speed.
static const effort thorough = {32 << 20, 8, 100000000}, glance = {4 << 20, 4, 4000000};

typedef struct lane {
  levada_device *queue;
  levada_buffer *to, *from;
} lane;

static levada_status lane_open(lane *self, device_address address, size_t way, effort work, levada_error *error) {
  TRY(device_open(address, &self->queue, error));
  TRY(device_mapped_create(self->queue, work.copy_bytes, way == UP ? &self->from : &self->to, error));
  return levada_buffer_create(self->queue, work.copy_bytes, way == UP ? &self->to : &self->from, error);
}

static void lane_close(lane *self) {
  levada_buffer_destroy(self->to);
  levada_buffer_destroy(self->from);
  device_close(self->queue);
}

static levada_status time_copies(const lane *lanes, size_t count, effort work, double *out_rate, levada_error *error) {
  *out_rate = 0;
  for (uint64_t begin_ns = clock_ns(), end_ns = begin_ns + work.least_ns; begin_ns < end_ns; begin_ns = clock_ns()) {
    for (size_t i = 0; i < work.copies * count; i++) {
      const lane *next = &lanes[i % count];
      TRY(device_copy(next->queue, (levada_memory){next->to}, (levada_memory){next->from}, work.copy_bytes, error));
    }
    for (size_t i = 0; i < count; i++) TRY(device_wait(lanes[i].queue, error));
    *out_rate = fmax(*out_rate, 1e9 * (double)(work.copies * work.copy_bytes) / (double)(clock_ns() - begin_ns));
  }
  return LEVADA_OK;
}

static levada_status measure(device_address address, lane lanes[static 2], bus_rates *out_rates, levada_error *error) {
  for (size_t way = UP; way <= DOWN; way++) TRY(lane_open(&lanes[way], address, way, thorough, error));
  TRY(time_copies(&lanes[UP], 1, thorough, &out_rates->up, error));
  TRY(time_copies(&lanes[DOWN], 1, thorough, &out_rates->down, error));
  return time_copies(lanes, 2, thorough, &out_rates->both, error);
}

levada_status bus_measure(device_address address, bus_rates *out_rates, levada_error *error) {
  lane lanes[2] = {{0}};
  levada_status status = measure(address, lanes, out_rates, error);
  for (size_t way = UP; way <= DOWN; way++) lane_close(&lanes[way]);
  return status;
}

levada_status bus_glance(device_address address, double *out_up, levada_error *error) {
  lane up = {0};
  levada_status status = lane_open(&up, address, UP, glance, error);
  if (status == LEVADA_OK) status = time_copies(&up, 1, glance, out_up, error);
  lane_close(&up);
  return status;
}
