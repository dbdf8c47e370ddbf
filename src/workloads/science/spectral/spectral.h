// Spectral clustering on a graph of nearest neighbours. The host steers one method on every device: it sorts the points
// into a tree, assembles the graph and solves the small dense problems. A backend does the rest.
#ifndef LEVADA_SCIENCE_SPECTRAL_H
#define LEVADA_SCIENCE_SPECTRAL_H

#include "workloads/science/science.h"

enum {
  SPECTRAL_LEAF = 32,   // The points in a leaf of the tree.
  SPECTRAL_LANES = 8,   // The width of a block of vectors is a multiple of it.
  SPECTRAL_STARTS = 10, // Of k-means,
  SPECTRAL_LAPS = 300,  // and the most laps of each.
};

// A start of k-means ends when the squares of its centres' moves add up to this. The embedding has a variance near 1.
#define SPECTRAL_STILL 1e-6

typedef struct spectral_problem {
  size_t points, axes, clusters;
  size_t others; // The neighbours of a point, without itself.
  size_t leaves;
  size_t span;  // The least power of two that is no less than `leaves`.
  size_t width; // Of a block of vectors: the clusters, and some more that speed up convergence.
  uint64_t seed;
} spectral_problem;

// A k-d tree. Node 1 is the root, node i has the children 2i and 2i + 1, and node `span` is the first leaf. From here
// on, a point is known by its place in the leaves.
typedef struct spectral_tree {
  int32_t *order; // The row of the input at each place.
  float *points;  // [leaves][axes][SPECTRAL_LEAF]. The last point is repeated to fill its leaf.
  float *boxes;   // [2 * span][axes][2], the least and the greatest coordinate.
} spectral_tree;

// Where `place` has the entry `slot` in an array of [leaves][slots][SPECTRAL_LEAF].
static inline size_t spectral_entry(size_t place, size_t slot, size_t slots) {
  return (place / SPECTRAL_LEAF * slots + slot) * SPECTRAL_LEAF + place % SPECTRAL_LEAF;
}

// The next three say where things are in the backend's workspace, in bytes. A block is [rows][width] doubles.
typedef struct spectral_matrix {
  size_t rows;
  size_t starts, columns; // Compressed rows, as int32_t.
  size_t weights, scales; // A float for each entry, and a double by which each row is multiplied.
} spectral_matrix;

// out = matrix_factor * (matrix x) + x_factor * x + y_factor * y, for blocks. `out` is not `x`. If `shifted`, x_factor
// is lessened by the double at `shifts` for each column. A term whose factor is 0 is not read.
typedef struct spectral_product {
  const spectral_matrix *matrix;
  size_t out, x, y, shifts;
  double matrix_factor, x_factor, y_factor;
  bool shifted;
} spectral_product;

// `vectors` and `images` are three blocks each, in a row, which count as one of 3 * width columns.
typedef struct spectral_basis {
  size_t vectors, images;
  size_t degrees;      // [points] doubles.
  size_t sums, chunks; // [chunks][2][3 * width][3 * width] doubles.
  size_t coefficients; // [3 * width][width] doubles.
} spectral_basis;

// k-means from SPECTRAL_STARTS starts.
typedef struct spectral_means {
  float *embedding; // [clusters][leaves * SPECTRAL_LEAF]
  float *centres;   // [starts][clusters][clusters]
  double *merits;   // The same shape: a cluster's points times the square of each coordinate of its centre.
  size_t laps;
} spectral_means;

typedef struct spectral_run spectral_run;

typedef struct spectral_backend {
  // Fills `nearest`, of [leaves][others][SPECTRAL_LEAF], nearest first. Of two equally near, the lower place wins.
  levada_status (*search)(spectral_run *run, const spectral_tree *tree, int32_t *nearest);

  // The workspace's old contents are lost.
  levada_status (*reserve)(spectral_run *run, size_t size_bytes);
  levada_status (*write)(spectral_run *run, size_t to, const void *from, size_t size_bytes);
  levada_status (*read)(spectral_run *run, void *to, size_t from, size_t size_bytes);
  levada_status (*multiply)(spectral_run *run, const spectral_product *product);
  // Leaves vectors' * degrees * vectors and vectors' * degrees * images in the first chunk of `sums`, on and above
  // their diagonals.
  levada_status (*project)(spectral_run *run, const spectral_basis *basis);
  // Puts vectors * coefficients in the first block of `images`, and the same without the first block of `vectors` in
  // the third.
  levada_status (*combine)(spectral_run *run, const spectral_basis *basis);

  // Runs Lloyd's iteration from `means->centres`, and sets the merits and the laps.
  levada_status (*settle)(spectral_run *run, spectral_means *means);
  levada_status (*fetch_labels)(spectral_run *run, size_t start, int32_t *labels);
} spectral_backend;

// One firing.
struct spectral_run {
  spectral_problem problem;
  const science_task *task;
  const science_call *call;
  const spectral_backend *backend;
  void *state; // The backend's.
  cpu_isa isa;
  bool team; // Whether the actor has one.
  levada_error *error;
  struct spectral_held *held;
};

// Clusters `points`, of [points][axes], and frees what the run took.
levada_status spectral_cluster(spectral_run *run, const double *points, int32_t *labels);

// Zeros that last until the run ends. When memory runs out it gives null, and sets the run's error.
void *spectral_take(spectral_run *run, size_t count, size_t size_bytes);
void spectral_spread(const spectral_run *run, size_t tiles, levada_task *task, void *context);

extern const science_variant spectral_on_cpu, spectral_on_accelerator;

levada_status spectral_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error);
levada_status spectral_judge(const science_task *task, const void *in, const void *out, double *out_error,
                             levada_error *error);

#endif
