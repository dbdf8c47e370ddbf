// The vector code of spectral clustering.
#ifndef LEVADA_SCIENCE_SPECTRAL_VECTORS_H
#define LEVADA_SCIENCE_SPECTRAL_VECTORS_H

#include "workloads/science/simd.h"
#include "workloads/science/spectral/spectral.h"

// As for spectral_search.
typedef struct spectral_query {
  const spectral_problem *problem;
  const spectral_tree *tree;
  const float *queries;
  size_t count;
  int32_t *nearest;
  float *squares;
} spectral_query;

// One start of k-means. `sums` is [clusters][clusters + 1]: of each cluster's coordinates, and then its points.
typedef struct spectral_start {
  const float *embedding, *centres;
  int32_t *labels; // -1 at first.
  double *sums;
} spectral_start;

typedef struct spectral_geometry {
  void (*search_leaf)(const spectral_query *query, size_t leaf);
  // Gives each point its nearest centre, and updates the sums for those that change.
  void (*assign)(const spectral_problem *problem, const spectral_start *start);
} spectral_geometry;

// The backend's operations of these names, on a range of rows. `project` sets one chunk's `sums`.
typedef struct spectral_algebra {
  void (*multiply)(char *workspace, const spectral_product *product, size_t width, size_t begin, size_t end);
  void (*project)(char *workspace, const spectral_problem *problem, const spectral_basis *basis, size_t begin,
                  size_t end, double *sums);
  void (*combine)(char *workspace, const spectral_problem *problem, const spectral_basis *basis, size_t begin,
                  size_t end);
} spectral_algebra;

SIMD_DECLARE(spectral_geometry, spectral_geometry);
SIMD_DECLARE(spectral_algebra, spectral_algebra);

#endif
