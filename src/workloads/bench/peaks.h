// The most that a device can move and compute. These are measured at length, unlike the planner's quick probes.
#ifndef LEVADA_BENCH_PEAKS_H
#define LEVADA_BENCH_PEAKS_H

#include <levada/device.h>
#include <levada/settings.h>

// Each is a rate per second. A fused product and sum is two operations.
typedef struct peaks {
  double bytes;            // Read and written, by the better of a copy and a triad.
  double float32, float64; // The latter is 0 on a device without doubles.
} peaks;

// On all the cores that the job `options` allow.
levada_status peaks_of_host(const levada_settings *options, peaks *out_peaks, levada_error *error);

levada_status peaks_of_accelerator(levada_device *device, peaks *out_peaks, levada_error *error);

// The inner loops on the host, for each instruction set.
typedef struct peak_loops {
  void (*triad)(float *to, const float *from, size_t count); // to += 3 * from, for a multiple of 16.
  // Each takes x to x * factor + 1 so many times, in many chains, and gives their mean.
  double (*chains[2])(double factor, size_t rounds); // In float32, and in float64.
  size_t chain_bytes;                                // The size of all the chains' values.
} peak_loops;

#endif
