// The inputs of `levada infer`, as the user types them.
#ifndef LEVADA_INFER_ARGUMENTS_H
#define LEVADA_INFER_ARGUMENTS_H

#include "workloads/infer/network.h"

// Gives each of the network's inputs a feed, from words of the form [NAME=]FILE. With no words the feeds are made up.
// The flow owns them.
levada_status arguments_take(levada_flow *flow, network *net, const char *const *words, size_t count,
                             levada_error *error);

#endif
