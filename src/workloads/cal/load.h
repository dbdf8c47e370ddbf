// From the path of a network or an actor to its flat network.
#ifndef LEVADA_CAL_LOAD_H
#define LEVADA_CAL_LOAD_H

#include "workloads/cal/run/program.h"

// Those that every network takes, up to a null. The first few are paths.
extern const char *const cal_setting_names[];
enum { CAL_PATH_SETTINGS = 4 };

typedef struct cal_source {
  const char *path;
  const char *const *roots;
  size_t root_count;
  cal_request request;
} cal_source;

// The network lasts as long as the compiler, which must be new.
levada_status cal_load(cal_compiler *c, const cal_source *source, cal_network **out_network, levada_error *error);

// Reads the settings `bounds`, `slack` and `fuse`.
levada_status cal_read_options(const levada_settings *settings, cal_options *options, levada_error *error);

#endif
