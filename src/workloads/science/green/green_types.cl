// What the host works out for the Ewald sums, in a form that the devices share. Before this come the types `scalar`,
// in which the sums are made, and `wide`, in which a point is brought into the unit cell. Each structure is all of one
// type, so that the host can narrow it as an array. E is the split, and a phase is in turns.

typedef struct green_cell {
  wide basis[2][2]; // The two shortest vectors of the lattice.
  wide dual[2][2];  // A point's product with these counts those.
  wide phase[2];    // Of the source at each.
  wide side;        // The root of the cell's area.
  wide split;
} green_cell;

// Lengths below are times E.
typedef struct green_source {
  scalar x, y, weight[2];
} green_source;

// The complex `a` of ewald.cl, with a real part that is not negative, and exp(-a^2).
typedef struct green_wave {
  scalar a[2], gauss[2];
} green_wave;

typedef struct green_order {
  scalar x, y, weight[2]; // The first two are turns for a unit of length.
  green_wave wave;
} green_order;

typedef struct green_space {
  green_wave wave;
  scalar reach; // A source that is farther from the point adds nothing.
} green_space;

enum { FADDEEVA_MOST_TERMS = 40 };

typedef struct faddeeva_series {
  int count; // Even.
  scalar scale;
  scalar terms[FADDEEVA_MOST_TERMS]; // From the highest power.
} faddeeva_series;
