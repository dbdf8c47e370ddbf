// What the tests of graphs, plans and jobs share.
#ifndef LEVADA_TESTS_RUN_SUPPORT_H
#define LEVADA_TESTS_RUN_SUPPORT_H

#include "engine/base/error.h"
#include "engine/plan/plan.h"
#include "engine/run/job.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static levada_error why;

#define OK(call)                                                                                                       \
  do {                                                                                                                 \
    if ((call) != LEVADA_OK) fail_msg("%s: %s", #call, why.message);                                                   \
  } while (0)

#define SAYS(words)                                                                                                    \
  do {                                                                                                                 \
    if (!strstr(why.message, words)) fail_msg("'%s' does not say '%s'", why.message, words);                           \
  } while (0)

#define REFUSED(call, expected, words)                                                                                 \
  do {                                                                                                                 \
    assert_int_equal(call, expected);                                                                                  \
    SAYS(words);                                                                                                       \
  } while (0)

typedef struct accelerators {
  device_address addresses[8];
  size_t count;
} accelerators;

static inline void note_accelerator(void *context, const char *id, const char *name, const char *kind, uint64_t bytes) {
  (void)name, (void)kind, (void)bytes;
  accelerators *found = context;
  if (strcmp(id, "cpu") != 0 && found->count < COUNT_OF(found->addresses))
    OK(device_parse(id, &found->addresses[found->count++], &why));
}

// Skips the test when there is none.
static inline accelerators need_accelerators(void) {
  accelerators found = {0};
  OK(levada_devices_list(note_accelerator, &found, &why));
  if (!found.count) skip();
  return found;
}

// `places` has a row for each actor.
static inline levada_status create_placed(levada_graph *graph, const plan_actor *places, const char *trace_path,
                                          levada_job **out_job) {
  plan placed = {calloc(graph->actor_count, sizeof(plan_actor)), calloc(graph->channel_count + 1, sizeof(size_t))};
  for (size_t a = 0; a < graph->actor_count; a++) {
    placed.actors[a] = places[a];
    if (!places[a].team) placed.actors[a].team = 1;
  }
  return job_create_planned(graph, &placed, trace_path, out_job, &why);
}

#endif
