// A graph as its user describes it: actors, and the source of each input. Building it adds what the engine also needs.
#ifndef LEVADA_GRAPHS_OUTLINE_H
#define LEVADA_GRAPHS_OUTLINE_H

#include "engine/base/literal.h"
#include "workloads/graphs/cal_actor.h"
#include "workloads/graphs/kernel.h"
#include "workloads/graphs/model_actor.h"

#include <levada/flow.h>

typedef struct outline_actor outline_actor;

// In the file, from 1. Zeros where there is no file.
typedef struct spot {
  size_t line, column;
} spot;

typedef struct outline_source {
  outline_actor *actor; // Null while the input is not joined.
  size_t port;
  spot at;
} outline_source;

struct outline_actor {
  const char *name;
  spot at;
  const levada_actor_type *type;
  levada_settings *settings;
  const literal *written; // Its settings in the file, or null.
  kernel_actor *kernel;   // For a kernel, what `type` points into.
  model_actor *model;     // Likewise for a model,
  cal_actor *cal;         // and for a CAL actor or network.
  outline_source sources[LEVADA_MAX_PORTS];
  item_actor *lifted;
  adapter *adapters[LEVADA_MAX_PORTS];
};

typedef struct outline {
  char *path;    // Null where there is no file.
  literal *root; // Of the file. Names point into it.
  outline_actor *actors;
  size_t count;
  bool dry;     // It is only checked, so its data is made up,
  bool unsized; // and building ended at a model whose sizes the real data decides.
} outline;

// outline.c

levada_status outline_create(outline **out_outline, levada_error *error);
void outline_destroy(void *whole);

// Makes `count` actors, with no name or type and with empty settings.
levada_status outline_reserve(outline *self, size_t count, levada_error *error);

static inline spot spot_of(const literal *value) { return (spot){value->line, value->column}; }

// Returns LEVADA_INVALID, with the file and the spot before the message.
levada_status outline_refuse(const outline *self, spot at, levada_error *error, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
// Puts them before the message of a call that failed, and passes its status on.
levada_status outline_locate(const outline *self, spot at, levada_status status, levada_error *error);

// Refuses `value` unless it is a map, or empty, with no key twice. `keys` may list the known ones, up to a null.
levada_status outline_check_map(const outline *self, const literal *value, const char *what, const char *const *keys,
                                levada_error *error);

// Refuses `match->word` as an unknown `what`, with the nearest name, or else with the `choices`.
levada_status outline_refuse_unknown(const outline *self, spot at, const char *what, const text_match *match,
                                     const text *choices, levada_error *error);

// Offers `name` to `match`, and lists it among the `choices`.
void outline_offer(text_match *match, text *choices, const char *name);

// The ports of a type, at most LEVADA_MAX_PORTS.
size_t outline_port_count(const levada_actor_type *type);

// channels.c

// Sets the sources from the file's list of chains.
levada_status outline_read_channels(outline *self, const literal *list, levada_error *error);

// build.c

// The flow owns the outline from here on, and a failure destroys it.
levada_status outline_build(outline *self, levada_flow **out_flow, levada_error *error);

#endif
