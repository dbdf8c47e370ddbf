// Whether what an input is given suits the model, and the shapes of data that has none of its own.
#ifndef LEVADA_INFER_SHAPES_H
#define LEVADA_INFER_SHAPES_H

#include "workloads/infer/network.h"

// Whether it takes any shape and length: made-up data, or bytes.
static inline bool supply_is_open(const supply *given) {
  return given->feed ? given->feed->kind == FEED_MADE_UP : !given->shaped;
}

// Gives each input its whole shape, or a token's for another actor's tensors. The symbolic first axis of an open supply
// is left at 0, unless another axis or input fixes it.
levada_status shapes_settle(network *self, const levada_settings *settings, onnx_feed *feeds, levada_error *error);

// Refuses an input for its shape, and adds `advice` to the message.
levada_status shapes_refuse(const network *self, size_t index, const levada_shape *found, const char *advice,
                            levada_error *error);

#endif
