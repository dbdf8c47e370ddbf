// Maxwell's equations on Yee's grid. Lengths are in cells and times in steps, and H is held times the impedance of
// vacuum, so that a step is
//   H -= courant curl E,   E += coefficient (curl H - loss E - current).
//
// Every axis wraps round. A conducting wall is the plane of index 0, in which the tangential E stays 0, and serves both
// ends. An absorbing axis has that wall, and a CPML slab inside each end.
//
// The axes here are the user's, turned so that the last is long: axis `a` is the user's (a + turn) % 3. A cyclic change
// leaves the curl as it is.
#ifndef LEVADA_SCIENCE_FDTD_H
#define LEVADA_SCIENCE_FDTD_H

#include "engine/base/error.h"
#include "workloads/science/science.h"

#define FDTD_LIGHT 299792458.0       // m/s
#define FDTD_IMPEDANCE 376.730313668 // Ohm

enum { FDTD_EVERYWHERE = -1 };

// A source or a probe. The components are Ex, Ey, Ez, Hx, Hy and Hz.
typedef struct fdtd_point {
  int component;
  int at[3];        // A source's may be FDTD_EVERYWHERE.
  double amplitude; // What its waveform, or its component, is multiplied by.
} fdtd_point;

typedef struct fdtd_problem {
  size_t turn, cells[3];
  size_t given[3], given_strides[3]; // Of the input, which is stretched to `cells`.
  bool walls[3];
  size_t thickness[3]; // Of each slab; 0 if the axis does not absorb.
  size_t dimensions;   // The axes with more than one cell, and at least 1.
  size_t steps;
  double cell_size, time_step; // In metres and seconds.
  double courant, loss;
  double pulse; // Its peak frequency, in radians a step.
  const double *waveform;
  size_t waveform_count;
  fdtd_point *sources, *probes; // There are no probes if the result is the fields.
  size_t source_count, probe_count;
  double driven_cells; // By all the sources together.
} fdtd_problem;

// Reads the settings `sources`, `probes`, `output`, `frequency` and `waveform`, once the grid is known.
levada_status fdtd_bind_points(science_task *task, fdtd_problem *problem, levada_error *error);

// The sources' value in the middle of a step.
double fdtd_waveform(const fdtd_problem *problem, size_t step);

// Refuses a least permittivity that is not positive, or for which the time step is too long.
levada_status fdtd_check_permittivity(const science_task *task, double least, levada_error *error);

// The cell of the input under the middle of a cell of the grid.
static inline size_t fdtd_stretch(const fdtd_problem *problem, size_t axis, size_t index) {
  return (2 * index + 1) * problem->given[axis] / (2 * problem->cells[axis]) * problem->given_strides[axis];
}

// In a slab, a difference D along the axis becomes D + psi, where psi = decay psi + gain D at each step. `position` is
// a whole number for E, and a half more for H. Outside the slabs both are 0.
typedef struct fdtd_damping {
  double decay, gain;
} fdtd_damping;
fdtd_damping fdtd_damping_at(const fdtd_problem *problem, size_t axis, double position);

// A cell of a source, or a probe, in arrays whose rows are `pitch` apart.
typedef struct fdtd_tap {
  uint64_t cell;
  int32_t component;
  float amplitude;
} fdtd_tap;

// Lists the points' cells. With `driving`, those in walls are left out and those that coincide are merged. The caller
// frees the list, which is null if memory ran out.
fdtd_tap *fdtd_list_taps(const fdtd_problem *problem, bool driving, size_t pitch, size_t *out_count);

extern const science_variant fdtd_on_cpu, fdtd_on_accelerator;

levada_status fdtd_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error);
levada_status fdtd_judge(const science_task *task, const void *in, const void *out, double *out_error,
                         levada_error *error);

#endif
