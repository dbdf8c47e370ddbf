// The benchmark of `fdtd`: pulses in a cube of random blocks with absorbing ends, checked by a plain model in float64.
#include "workloads/science/fdtd/fdtd.h"

#include <levada/random.h>

#include <math.h>
#include <stdlib.h>

enum { BLOCKS = 24, INSET = 12, LEAST_SIDE = 32 };

static levada_status add_table(science_sample *sample, size_t index, const char *key, const double *values, size_t rows,
                               size_t columns, levada_error *error) {
  sample->tables[index].key = key;
  TRY(science_make_array(&(levada_shape){LEVADA_F64, 2, {rows, columns}}, &sample->tables[index].value, error));
  for (size_t i = 0; i < rows * columns; i++) ((double *)sample->tables[index].value.data)[i] = values[i];
  return LEVADA_OK;
}

// Sources and probes are near two opposite corners, where all the layers meet, and where few cells can affect them.
levada_status fdtd_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error) {
  double side = fmax(LEAST_SIDE, 96 * pow(scale, 0.3)), granule = side > 288 ? 128 : side > 112 ? 32 : 16;
  side = granule * round(side / granule);
  TRY(science_make_array(&(levada_shape){LEVADA_F32, 3, {BLOCKS, BLOCKS, BLOCKS}}, &out_sample->in, error));
  levada_random random = levada_random_start(seed, 0);
  for (size_t i = 0; i < (size_t)BLOCKS * BLOCKS * BLOCKS; i++)
    ((float *)out_sample->in.data)[i] = (float)levada_random_uniform(&random, 1, 2);
  double near = INSET, far = side - INSET;
  const double cells[] = {side, side, side}, sources[] = {2, near, near, near, 0, far, far, far};
  const double probes[][4] = {{2, near + 3, near - 2, near + 1}, {3, near - 3, near - 4, near - 3},
                              {1, near + 1, near + 2, near - 4}, {0, far - 1, far + 2, far - 3},
                              {4, far + 3, far + 3, far + 4},    {5, far - 2, far - 3, far + 1}};
  TRY(add_table(out_sample, 0, "cells", cells, 1, 3, error));
  TRY(add_table(out_sample, 1, "sources", sources, 2, 4, error));
  TRY(add_table(out_sample, 2, "probes", (const double *)probes, 6, 4, error));
  TRY(science_set(out_sample, "cell_size", 1e-3, error));
  TRY(science_set(out_sample, "frequency", FDTD_LIGHT / 8e-3, error));
  return science_set(out_sample, "steps", round(48 * pow(scale, 0.13)), error);
}

typedef struct cell {
  double field[6], psi[6][2], permittivity;
} cell;

// A part of the grid, with one more cell of zeros all round.
typedef struct box {
  const fdtd_problem *problem;
  int first[3], end[3];
  ptrdiff_t strides[3];
  cell *cells;
  fdtd_damping *damping[3]; // At each half index from `first`.
} box;

static cell *cell_at(const box *part, const int at[3]) {
  cell *found = part->cells;
  for (size_t a = 0; a < 3; a++) found += (at[a] - part->first[a] + 1) * part->strides[a];
  return found;
}

static int distance(const fdtd_point *from, const fdtd_point *to) {
  int most = 0;
  for (size_t a = 0; a < 3; a++)
    if (abs(from->at[a] - to->at[a]) > most) most = abs(from->at[a] - to->at[a]);
  return most;
}

static void update_cell(const box *part, const int at[3], bool electric) {
  cell *here = cell_at(part, at);
  for (int c = 0; c < 3; c++) {
    int own = electric ? c : c + 3;
    if (electric && (!at[(c + 1) % 3] || !at[(c + 2) % 3])) continue;
    double curl = 0;
    for (int term = 0; term < 2; term++) {
      int axis = (c + 1 + term) % 3, other = (c + 2 - term) % 3;
      double slope = electric ? here->field[3 + other] - here[-part->strides[axis]].field[3 + other]
                              : here[part->strides[axis]].field[other] - here->field[other];
      fdtd_damping damping = part->damping[axis][2 * (at[axis] - part->first[axis]) + !electric];
      here->psi[own][term] = damping.decay * here->psi[own][term] + damping.gain * slope;
      curl += (term ? -1 : 1) * (slope + here->psi[own][term]);
    }
    here->field[own] += part->problem->courant * (electric ? curl / here->permittivity : -curl);
  }
}

// Updates the cells within `radius` of the source along each axis, or with `in`, sets their permittivity.
static void visit(const box *part, const fdtd_point *source, int radius, bool electric, const float *in) {
  int first[3], end[3], at[3];
  for (size_t a = 0; a < 3; a++) {
    first[a] = source->at[a] - radius > part->first[a] ? source->at[a] - radius : part->first[a];
    end[a] = source->at[a] + radius < part->end[a] ? source->at[a] + radius + 1 : part->end[a];
  }
  for (at[0] = first[0]; at[0] < end[0]; at[0]++)
    for (at[1] = first[1]; at[1] < end[1]; at[1]++)
      for (at[2] = first[2]; at[2] < end[2]; at[2]++) {
        size_t place = 0;
        for (size_t a = 0; in && a < 3; a++) place += fdtd_stretch(part->problem, a, (size_t)at[a]);
        if (in)
          cell_at(part, at)->permittivity = in[place];
        else
          update_cell(part, at, electric);
      }
}

static bool box_init(box *part, const fdtd_problem *problem, const fdtd_point *middle, int radius) {
  *part = (box){problem};
  ptrdiff_t count = 1;
  for (size_t a = 3; a--;) {
    part->first[a] = middle->at[a] > radius ? middle->at[a] - radius : 0;
    part->end[a] =
        middle->at[a] + radius < (int)problem->cells[a] ? middle->at[a] + radius + 1 : (int)problem->cells[a];
    int length = part->end[a] - part->first[a];
    part->strides[a] = count;
    count *= length + 2;
    part->damping[a] = calloc(2 * (size_t)length, sizeof(fdtd_damping));
    if (!part->damping[a]) return false;
    for (int i = 0; i < 2 * length; i++) part->damping[a][i] = fdtd_damping_at(problem, a, part->first[a] + i / 2.0);
  }
  part->cells = calloc((size_t)count, sizeof(cell));
  return part->cells;
}

// Adds one source's share to the series. Nothing moves more than a cell in a step, so a step need only update the cells
// that the source has reached, and from which a probe can still be reached.
static bool add_response(const fdtd_problem *problem, const fdtd_point *source, const float *in, double *series) {
  int steps = (int)problem->steps, reach = 0;
  for (size_t p = 0; p < problem->probe_count; p++) {
    int apart = distance(source, &problem->probes[p]);
    if (apart <= steps && apart > reach) reach = apart;
  }
  box part;
  int widest = (steps + reach) / 2 + 1;
  bool made = box_init(&part, problem, source, widest);
  if (made) visit(&part, source, widest, false, in);
  for (int step = 0; made && step < steps; step++) {
    int radius = step < reach + steps - step ? step + 1 : reach + steps - step + 1;
    visit(&part, source, radius, false, NULL);
    visit(&part, source, radius, true, NULL);
    cell *driven = cell_at(&part, source->at);
    driven->field[source->component] -=
        problem->courant / driven->permittivity * source->amplitude * fdtd_waveform(problem, (size_t)step);
    for (const fdtd_point *probe = problem->probes; probe < problem->probes + problem->probe_count; probe++, series++)
      if (distance(source, probe) <= reach)
        *series += cell_at(&part, probe->at)->field[probe->component] * probe->amplitude;
  }
  free(part.cells);
  for (size_t a = 0; a < 3; a++) free(part.damping[a]);
  return made;
}

levada_status fdtd_judge(const science_task *task, const void *in, const void *out, double *out_error,
                         levada_error *error) {
  const fdtd_problem *problem = task->problem;
  bool walled = problem->walls[0] && problem->walls[1] && problem->walls[2];
  if (!walled || !problem->probe_count || problem->loss > 0 || problem->driven_cells > (double)problem->source_count)
    return levada_fail(error, LEVADA_INVALID,
                       "only probes of point sources, between walls and without loss, are judged");
  size_t count = problem->steps * problem->probe_count;
  double *series = calloc(count, sizeof *series);
  bool made = series;
  for (size_t i = 0; made && i < problem->source_count; i++)
    made = add_response(problem, &problem->sources[i], in, series);
  *out_error = 0;
  for (size_t p = 0; made && p < problem->probe_count; p++) {
    double worst = 0, peak = 0;
    for (size_t i = p; i < count; i += problem->probe_count) {
      double miss = fabs(((const float *)out)[i] - series[i]);
      worst = isnan(miss) ? INFINITY : fmax(worst, miss);
      peak = fmax(peak, fabs(series[i]));
    }
    if (worst > 0) *out_error = fmax(*out_error, worst / peak);
  }
  free(series);
  return made ? LEVADA_OK : levada_fail(error, LEVADA_NO_MEMORY, "no room to check %s", task->what);
}
