// Assembles the neighbour graph, and the coarser graphs of the multigrid cycle.
#include "engine/base/error.h"
#include "workloads/science/spectral/steps.h"

static const float STRONG = 0.5F; // The share of a node's heaviest edge from which an edge binds a group.

static levada_status take_sparse(spectral_run *run, size_t rows, size_t entries, spectral_sparse *out) {
  *out = (spectral_sparse){rows, spectral_take(run, rows + 2, sizeof(int32_t)),
                           spectral_take(run, entries + 1, sizeof(int32_t)),
                           spectral_take(run, entries + 1, sizeof(float)), spectral_take(run, rows, sizeof(double))};
  return out->starts && out->columns && out->weights && out->sums ? LEVADA_OK : LEVADA_NO_MEMORY;
}

// Writes a matrix row by row, and adds up entries in the same column.
typedef struct row_writer {
  spectral_sparse *matrix;
  int32_t *ends; // For each column, the place after its latest entry.
  int32_t begin, end;
  double sum;
} row_writer;

static inline void add_entry(row_writer *writer, int32_t column, float weight) {
  int32_t known = writer->ends[column], fresh = known <= writer->begin;
  int32_t at = known - 1 + ((writer->end - known + 1) & -fresh);
  writer->end += fresh;
  writer->ends[column] = at + 1;
  writer->matrix->columns[at] = column;
  writer->matrix->weights[at] += weight;
  writer->sum += weight;
}

static inline void end_row(row_writer *writer, size_t row) {
  writer->matrix->starts[row + 1] = writer->begin = writer->end;
  writer->matrix->sums[row] = writer->sum;
  writer->sum = 0;
}

// `starts` has the length of each row two places on. It then has its start one place on, for filling to advance.
static void add_up_lengths(int32_t *starts, size_t rows) {
  for (size_t i = 2; i < rows + 2; i++) starts[i] += starts[i - 1];
}

levada_status spectral_connect(spectral_run *run, const int32_t *nearest, spectral_sparse *out_graph) {
  size_t points = run->problem.points, others = run->problem.others;
  int32_t *starts = spectral_take(run, points + 2, sizeof *starts);
  int32_t *sources = spectral_take(run, points * others, sizeof *sources);
  row_writer writer = {out_graph, spectral_take(run, points, sizeof(int32_t))};
  if (!starts || !sources || !writer.ends) return LEVADA_NO_MEMORY;
  TRY(take_sparse(run, points, 2 * points * others, out_graph));
  for (size_t i = 0; i < points; i++)
    for (size_t slot = 0; slot < others; slot++) starts[nearest[spectral_entry(i, slot, others)] + 2]++;
  add_up_lengths(starts, points);
  for (size_t i = 0; i < points; i++)
    for (size_t slot = 0; slot < others; slot++)
      sources[starts[nearest[spectral_entry(i, slot, others)] + 1]++] = (int32_t)i;
  for (size_t i = 0; i < points; i++) {
    for (size_t slot = 0; slot < others; slot++) add_entry(&writer, nearest[spectral_entry(i, slot, others)], 1);
    for (int32_t at = starts[i]; at < starts[i + 1]; at++) add_entry(&writer, sources[at], 1);
    end_row(&writer, i);
  }
  return LEVADA_OK;
}

// Makes a group of a node and its strong neighbours, if none of them has one.
static bool found_group(const spectral_sparse *graph, size_t node, int32_t number, int32_t *groups) {
  int32_t begin = graph->starts[node], end = graph->starts[node + 1];
  if (groups[node] || begin == end) return false;
  float heaviest = 0;
  for (int32_t at = begin; at < end; at++) heaviest = graph->weights[at] > heaviest ? graph->weights[at] : heaviest;
  for (int32_t at = begin; at < end; at++)
    if (groups[graph->columns[at]] && graph->weights[at] >= STRONG * heaviest) return false;
  for (int32_t at = begin; at < end; at++)
    if (graph->weights[at] >= STRONG * heaviest) groups[graph->columns[at]] = number;
  groups[node] = number;
  return true;
}

// The founded group to which a node has its heaviest edge.
static int32_t nearest_group(const spectral_sparse *graph, size_t node, const int32_t *groups) {
  int32_t group = 0;
  float heaviest = 0;
  for (int32_t at = graph->starts[node]; at < graph->starts[node + 1]; at++)
    if (groups[graph->columns[at]] && graph->weights[at] > heaviest) {
      heaviest = graph->weights[at];
      group = groups[graph->columns[at]];
    }
  return group;
}

// Fills `up`, and gives the number of groups.
static size_t form_groups(const spectral_sparse *graph, int32_t *groups, spectral_sparse *up) {
  int32_t count = 0, entries = 0;
  for (size_t i = 0; i < graph->rows; i++) count += found_group(graph, i, count + 1, groups);
  for (size_t i = 0; i < graph->rows; i++) {
    int32_t group = groups[i] ? groups[i] : nearest_group(graph, i, groups);
    if (group) {
      up->columns[entries] = group - 1;
      up->weights[entries++] = 1;
      up->sums[i] = 1;
    }
    up->starts[i + 1] = entries;
  }
  return (size_t)count;
}

levada_status spectral_coarsen(spectral_run *run, const spectral_sparse *graph, spectral_sparse *out_coarse,
                               spectral_sparse *out_down, spectral_sparse *out_up) {
  size_t rows = graph->rows;
  int32_t *groups = spectral_take(run, rows, sizeof *groups);
  row_writer writer = {out_coarse, spectral_take(run, rows, sizeof(int32_t))};
  if (!groups || !writer.ends) return LEVADA_NO_MEMORY;
  TRY(take_sparse(run, rows, rows, out_up));
  size_t count = form_groups(graph, groups, out_up);
  for (size_t i = 0; i < rows; i++) groups[i] = out_up->sums[i] > 0 ? out_up->columns[out_up->starts[i]] : -1;

  TRY(take_sparse(run, count, rows, out_down));
  for (size_t i = 0; i < rows; i++) out_down->starts[groups[i] + 2] += groups[i] >= 0;
  add_up_lengths(out_down->starts, count);
  for (size_t i = 0; i < rows; i++) {
    if (groups[i] < 0) continue;
    int32_t at = out_down->starts[groups[i] + 1]++;
    out_down->columns[at] = (int32_t)i;
    out_down->weights[at] = (float)graph->sums[i];
    out_down->sums[groups[i]] += graph->sums[i];
  }

  size_t entries = (size_t)graph->starts[rows];
  TRY(take_sparse(run, count, count * count < entries ? count * count : entries, out_coarse));
  for (size_t group = 0; group < count; group++) {
    for (int32_t member = out_down->starts[group]; member < out_down->starts[group + 1]; member++) {
      int32_t node = out_down->columns[member];
      for (int32_t at = graph->starts[node]; at < graph->starts[node + 1]; at++)
        if (groups[graph->columns[at]] != (int32_t)group)
          add_entry(&writer, groups[graph->columns[at]], graph->weights[at]);
    }
    end_row(&writer, group);
  }
  return LEVADA_OK;
}
