// The rate of the bus to an accelerator.
#ifndef LEVADA_DEVICE_BUS_H
#define LEVADA_DEVICE_BUS_H

#include "engine/device/device.h"

// Bytes a second: the best of some large copies of page-locked memory.
typedef struct bus_rates {
  double up, down;
  double both; // In each direction, while the other is as busy. Some hosts fall far short of the two above.
} bus_rates;

// A rough `up` in a few milliseconds, for a bus that has just been in use.
levada_status bus_glance(device_address address, double *out_up, levada_error *error);

levada_status bus_measure(device_address address, bus_rates *out_rates, levada_error *error);

#endif
