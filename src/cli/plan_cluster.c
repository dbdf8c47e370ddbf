// Printing the report on a cluster's plans.
#include "cli/cli.h"

#include <stdio.h>
#include <string.h>

static double number_at(const json_t *object, const char *key) {
  return json_number_value(json_object_get(object, key));
}
static const char *text_at(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static void print_ranks(const json_t *leg, const json_t *devices) {
  const json_t *ranks = json_object_get(leg, "ranks");
  for (size_t r = 0; r < json_array_size(ranks); r++) {
    size_t rank = (size_t)json_integer_value(json_array_get(ranks, r));
    const char *device = json_string_value(json_array_get(devices, rank));
    printf("%s%zu", r ? "," : "", rank);
    if (device && strcmp(device, "cpu") != 0) printf(" (%s)", device);
  }
}

static void print_legs(const json_t *cluster) {
  const json_t *chains = json_object_get(cluster, "chains");
  printf("%-28s %-28s %-11s %s\n", "From", "To", "Mode", "Ranks");
  for (size_t c = 0; c < json_array_size(chains); c++) {
    const json_t *chain = json_array_get(chains, c), *legs = json_object_get(chain, "legs");
    for (size_t l = 0; l < json_array_size(legs); l++) {
      const json_t *leg = json_array_get(legs, l);
      printf("%-28s %-28s %-11s ", text_at(leg, "first"), text_at(leg, "last"), text_at(leg, "mode"));
      print_ranks(leg, json_object_get(cluster, "devices"));
      putchar('\n');
    }
    printf("%s%.3g ms between results, %.3g ms for one alone\n",
           json_array_size(legs) ? "" : "All on rank 0: ", number_at(chain, "period_seconds") * 1e3,
           number_at(chain, "latency_seconds") * 1e3);
  }
  printf("Bottleneck: %s\n\n", text_at(cluster, "bottleneck"));
}

// As "0,1 | 2".
static void print_route(const json_t *cluster) {
  const json_t *chains = json_object_get(cluster, "chains");
  for (size_t c = 0; c < json_array_size(chains); c++) {
    const json_t *legs = json_object_get(json_array_get(chains, c), "legs");
    printf("%s%s", c ? "; " : "", json_array_size(legs) ? "" : "0");
    for (size_t l = 0; l < json_array_size(legs); l++) {
      printf("%s", l ? " | " : "");
      print_ranks(json_array_get(legs, l), NULL);
    }
  }
  putchar('\n');
}

void plan_print_ranks(const json_t *plan, FILE *stream) {
  const char *actor = NULL;
  json_t *ranks = NULL;
  json_object_foreach(json_object_get(plan, "ranks"), actor, ranks) {
    size_t count = json_array_size(ranks);
    if (json_integer_value(json_array_get(ranks, count - 1)) == 0) continue;
    fprintf(stream, "Actor %s runs on rank%s", actor, count > 1 ? "s" : "");
    for (size_t r = 0; r < count; r++)
      fprintf(stream, "%s%lld", r ? "," : " ", json_integer_value(json_array_get(ranks, r)));
    fprintf(stream, " (%s)\n", text_at(plan, "schedule"));
  }
}

void plan_print_cluster(const json_t *report, const char *unit, double scale) {
  const json_t *best = json_object_get(report, "plan"), *candidates = json_object_get(report, "candidates");
  bool verified = json_object_get(best, "measured_per_second") != NULL;
  print_legs(json_object_get(best, "cluster"));
  printf("%10s %10s%s  %-16s Ranks; | parts the legs\n", "Seconds", unit, verified ? "   Measured" : "", "Schedule");
  for (size_t i = 0; i < json_array_size(candidates); i++) {
    const json_t *plan = json_array_get(candidates, i);
    printf("%10.3f %10.1f", number_at(plan, "predicted_seconds"), number_at(plan, "predicted_per_second") / scale);
    if (verified) printf(" %10.1f", number_at(plan, "measured_per_second") / scale);
    printf("%s %-16s ", json_is_true(json_object_get(plan, "modelled")) ? "*" : " ", text_at(plan, "schedule"));
    print_route(json_object_get(plan, "cluster"));
  }
  if (json_is_true(json_object_get(report, "modelled"))) puts("* Modelled: the nodes' times were not measured on them");
}
