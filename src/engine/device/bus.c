#include "engine/device/bus.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"

#include <math.h>

enum { COPY_BYTES = 32 << 20, COPIES = 8, LEAST_NS = 100000000 }; // A link takes a while to leave its idle speed.
enum { UP, DOWN };

typedef struct lane {
  levada_device *queue;
  levada_buffer *to, *from;
} lane;

static levada_status time_copies(const lane *lanes, size_t count, double *out_rate, levada_error *error) {
  *out_rate = 0;
  for (uint64_t begin_ns = clock_ns(), end_ns = begin_ns + LEAST_NS; begin_ns < end_ns; begin_ns = clock_ns()) {
    for (size_t i = 0; i < COPIES * count; i++) {
      const lane *next = &lanes[i % count];
      TRY(device_copy(next->queue, (levada_memory){next->to}, (levada_memory){next->from}, COPY_BYTES, error));
    }
    for (size_t i = 0; i < count; i++) TRY(device_wait(lanes[i].queue, error));
    *out_rate = fmax(*out_rate, 1e9 * COPIES * COPY_BYTES / (double)(clock_ns() - begin_ns));
  }
  return LEVADA_OK;
}

static levada_status measure(device_address address, lane lanes[static 2], bus_rates *out_rates, levada_error *error) {
  for (size_t way = UP; way <= DOWN; way++) {
    lane *next = &lanes[way];
    TRY(device_open(address, &next->queue, error));
    TRY(device_mapped_create(next->queue, COPY_BYTES, way == UP ? &next->from : &next->to, error));
    TRY(levada_buffer_create(next->queue, COPY_BYTES, way == UP ? &next->to : &next->from, error));
  }
  TRY(time_copies(&lanes[UP], 1, &out_rates->up, error));
  TRY(time_copies(&lanes[DOWN], 1, &out_rates->down, error));
  return time_copies(lanes, 2, &out_rates->both, error);
}

levada_status bus_measure(device_address address, bus_rates *out_rates, levada_error *error) {
  lane lanes[2] = {{0}};
  levada_status status = measure(address, lanes, out_rates, error);
  for (size_t way = UP; way <= DOWN; way++) {
    levada_buffer_destroy(lanes[way].to);
    levada_buffer_destroy(lanes[way].from);
    device_close(lanes[way].queue);
  }
  return status;
}
