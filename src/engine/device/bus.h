// The rate of the bus to an accelerator.
#ifndef LEVADA_DEVICE_BUS_H
#define LEVADA_DEVICE_BUS_H

#include "engine/device/device.h"

// Bytes a second in one direction at a time: the best of some large copies of page-locked memory.
typedef struct bus_rates {
  double up, down;
} bus_rates;

levada_status bus_measure(levada_device *device, bus_rates *out_rates, levada_error *error);

#endif
