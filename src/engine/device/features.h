// What a device may offer beyond plain launches. Each feature has a fall-back, and a job can switch it off or on.
#ifndef LEVADA_DEVICE_FEATURES_H
#define LEVADA_DEVICE_FEATURES_H

#include <levada/device.h>

typedef enum device_feature {
  FEATURE_QUEUES,        // Independent actors get a queue each, and may run at once.
  FEATURE_DEVICE_LAUNCH, // The device itself decides whether a loop of launches goes on (loop.h).
  FEATURE_SHARED_MEMORY, // Kernels reach the host's memory.
  FEATURE_SHUFFLES,      // Threads of a warp exchange registers (collective.cl).
  FEATURE_ATOMICS,       // Kernels use atomic operations (collective.cl).
  FEATURE_FAST_MATH,     // Programs are compiled for speed, at a cost in precision.
  FEATURE_COUNT
} device_feature;

// A bit for each feature.
typedef unsigned feature_set;
#define FEATURES_ALL ((1U << FEATURE_COUNT) - 1)
#define FEATURES_USUAL (FEATURES_ALL & ~(1U << FEATURE_FAST_MATH)) // Those that are on unless a job says otherwise.

// "queues", "device-launch", "shared-memory", "shuffles", "atomics" or "fast-math".
const char *feature_name(device_feature feature);

// Refuses an unknown name.
levada_status feature_parse(const char *name, device_feature *out_feature, levada_error *error);

// Whether the open device has it, and whether it is also switched on for this queue.
bool device_offers(const levada_device *device, device_feature feature);
bool device_uses(const levada_device *device, device_feature feature);

// Switches on these and off the rest, for what the queue makes from now on. A new queue has FEATURES_USUAL.
void device_switch(levada_device *device, feature_set wanted);

// As levada_program_create, with collective.cl before the sources. These macros are then defined: LEVADA_SHUFFLES,
// LEVADA_ATOMICS and LEVADA_FAST_MATH if the queue uses them, and LEVADA_DOUBLES if the device has `double`.
levada_status device_program_create(levada_device *device, const char *const *sources, levada_program **out_program,
                                    levada_error *error);

// As levada_program_create, for kernels whose exactness nobody promised: FEATURE_FAST_MATH applies, and nothing else.
levada_status device_program_create_inexact(levada_device *device, const char *const *sources,
                                            levada_program **out_program, levada_error *error);

#endif
