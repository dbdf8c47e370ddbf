// The host's steps of spectral clustering. What they give lasts as long as the run.
#ifndef LEVADA_SCIENCE_SPECTRAL_STEPS_H
#define LEVADA_SCIENCE_SPECTRAL_STEPS_H

#include "workloads/science/spectral/spectral.h"

// Coordinates in the tree are below 2^31. A point at SPECTRAL_AWAY is in no box, and is never the nearest.
#define SPECTRAL_AWAY 0x1p60F

levada_status spectral_plant(spectral_run *run, const double *points, spectral_tree *out_tree);
void spectral_fit_boxes(const spectral_problem *problem, const spectral_tree *tree);

// The search of the CPU's backend, for the `count` nearest in `tree` to each of `queries`, which are laid out as its
// points are. It also gives their squared distances.
levada_status spectral_search(spectral_run *run, const spectral_tree *tree, const float *queries, size_t count,
                              int32_t *nearest, float **out_squares);

// Compressed rows.
typedef struct spectral_sparse {
  size_t rows;
  int32_t *starts, *columns;
  float *weights;
  double *sums; // Of each row's weights.
} spectral_sparse;

// Numbers each point's connected component, and gives how many there are.
size_t spectral_components(const spectral_problem *problem, const int32_t *nearest, int32_t *components);

// Keeps the largest components as clusters, and gives each other one the label of the nearest of those.
levada_status spectral_join(spectral_run *run, const spectral_tree *tree, size_t count, int32_t *components);

// An edge weighs 2 between points that are each other's neighbours, and 1 if only one is the other's.
levada_status spectral_connect(spectral_run *run, const int32_t *nearest, spectral_sparse *out_graph);

// Gathers nodes into groups of two or more, and leaves out those with no edge. `down` has a row of members for each
// group, weighted by degree, and `up` has each node's group.
levada_status spectral_coarsen(spectral_run *run, const spectral_sparse *graph, spectral_sparse *out_coarse,
                               spectral_sparse *out_down, spectral_sparse *out_up);

// Solves L u = lambda D u for the lowest eigenvectors, of which the first `count` are known: they mark the components.
levada_status spectral_embed(spectral_run *run, const spectral_sparse *graph, const int32_t *components, size_t count,
                             float *embedding);

// The lowest eigenpairs of a pair of dense symmetric matrices of side 3 * width, within the columns that are `usable`.
typedef struct spectral_pencil {
  size_t width;
  double *mass, *stiffness; // Read on and above the diagonal.
  bool *usable;
  double *values;       // [width], rising.
  double *coefficients; // [3 * width][width]
  size_t found;         // Less than `width` only if the columns span no more. The rest are zeros.
  double *scratch;      // Six matrices.
} spectral_pencil;

// False if the iteration failed, which takes numbers that are not finite.
bool spectral_ritz(spectral_pencil *pencil);

// Chooses `means->centres` by greedy k-means++.
levada_status spectral_seed(spectral_run *run, const spectral_means *means);

#endif
