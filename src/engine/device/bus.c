#include "engine/device/bus.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"

#include <math.h>

enum { COPY_BYTES = 64 << 20, COPIES = 4, LEAST_NS = 100000000 }; // A link takes a while to leave its idle speed.

static levada_status time_copies(levada_device *device, levada_buffer *to, levada_buffer *from, double *out_rate,
                                 levada_error *error) {
  *out_rate = 0;
  for (uint64_t begin_ns = clock_ns(), end_ns = begin_ns + LEAST_NS; begin_ns < end_ns; begin_ns = clock_ns()) {
    for (size_t i = 0; i < COPIES; i++)
      TRY(device_copy(device, (levada_memory){to}, (levada_memory){from}, COPY_BYTES, error));
    TRY(device_wait(device, error));
    *out_rate = fmax(*out_rate, 1e9 * COPIES * COPY_BYTES / (double)(clock_ns() - begin_ns));
  }
  return LEVADA_OK;
}

levada_status bus_measure(levada_device *device, bus_rates *out_rates, levada_error *error) {
  levada_buffer *host = NULL, *own = NULL;
  levada_status status = device_mapped_create(device, COPY_BYTES, &host, error);
  if (status == LEVADA_OK) status = levada_buffer_create(device, COPY_BYTES, &own, error);
  if (status == LEVADA_OK) status = time_copies(device, own, host, &out_rates->up, error);
  if (status == LEVADA_OK) status = time_copies(device, host, own, &out_rates->down, error);
  levada_buffer_destroy(host);
  levada_buffer_destroy(own);
  return status;
}
