// Adding arrays' readers, applications and writers to a flow. Names must last as long as the flow.
#ifndef LEVADA_SCIENCE_WIRING_H
#define LEVADA_SCIENCE_WIRING_H

#include "workloads/science/frame/ends.h"
#include "workloads/science/frame/task.h"

// An array that actors may take.
typedef struct array_outlet {
  const char *name, *origin;
  array_stream stream;
  const graph_port *port; // Null for a source until its first taker is added, which decides its tokens.
  array_source *source;   // One of these two gives it.
  science_task *task;
} array_outlet;

// Opens the file at `path`, or if that is null takes `lent`, whose data must outlive the flow.
levada_status wiring_open(levada_flow *flow, const char *name, const char *path, const array *lent,
                          array_outlet *out_outlet, levada_error *error);

// `tables` is as a science_frame's `lent`.
levada_status wiring_add_app(levada_flow *flow, const char *name, const science_app *app,
                             const levada_settings *settings, const struct science_table *tables, array_outlet *from,
                             array_outlet *out_outlet, levada_error *error);

// Without the setting `path`, the array goes to memory that the caller names in `*out_sink`. That may be null
// otherwise.
levada_status wiring_add_sink(levada_flow *flow, const char *name, const levada_settings *settings, array_outlet *from,
                              array_sink **out_sink, levada_error *error);

#endif
