// For the Python package alone: one science actor on arrays in the caller's memory. It may change in any release.
#ifndef LEVADA_SCIENCE_LENT_H
#define LEVADA_SCIENCE_LENT_H

#include <levada/flow.h>
#include <levada/tensors.h>

typedef struct levada_lent {
  const char *key; // The setting that it stands for.
  levada_shape shape;
  bool complex_pairs; // The last axis holds a real and an imaginary part.
  void *data;         // Dense, aligned to its elements, and outliving the flow.
  double work;        // Of a result: roughly the bytes moved and the operations made for it.
} levada_lent;

// Takes the file at `path`, or `in` if that is null. Gives the form of the result, and the address of a pointer in
// which to name its memory before the flow is run.
LEVADA_API levada_status levada_lent_flow(const char *actor, const char *path, const levada_lent *in,
                                          const levada_lent *tables, size_t table_count, levada_lent *out_result,
                                          void ***out_place, const levada_settings *settings, levada_flow **out_flow,
                                          levada_error *error);

#endif
