// A plan as JSON, in reports and in files. docs/planning.md describes it.
#ifndef LEVADA_PLAN_PLAN_FILE_H
#define LEVADA_PLAN_PLAN_FILE_H

#include "engine/plan/search.h"

#include <jansson.h>

#define PLAN_FORMAT_VERSION 1

// `identity` tells the graph from others of the same actors; when it is null, the sizes of the channels do. `machine`
// names the devices. The keys of an estimate are null. Returns null when memory runs out.
json_t *plan_to_json(const plan *placed, const levada_graph *graph, const levada_settings *identity,
                     const platform *machine);

// Fills in the keys of the estimate.
void plan_json_explain(json_t *object, const problem *given, const candidate *chosen);

// Refuses a file that is no plan for this graph. The caller owns `*out_document`, and calls plan_deinit, also after a
// failure.
levada_status plan_read(const char *path, const levada_graph *graph, const levada_settings *identity, plan *out_plan,
                        json_t **out_document, levada_error *error);

// Whether it has legs on the ranks of a cluster.
bool plan_json_spreads(const json_t *object);

// The caller frees it. Null when memory runs out.
char *plan_json_text(const json_t *object);

#endif
