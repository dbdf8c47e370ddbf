// probe_events FOLDER RESUMED_STEP: writes an event for each line `STEP VALUE TAG` of the input, and flushes and
// answers at an empty one.
#include "engine/base/error.h"
#include "workloads/rl/export/events.h"

#include <stdlib.h>
#include <string.h>

static levada_status copy_lines(rl_events *events, levada_error *error) {
  for (char line[1024]; fgets(line, sizeof line, stdin);) {
    line[strcspn(line, "\n")] = '\0';
    if (*line) {
      char *rest;
      uint64_t step = strtoull(line, &rest, 10);
      double value = strtod(rest, &rest);
      rl_events_add(events, rest + 1, step, value);
    } else {
      TRY(rl_events_flush(events, error));
      puts("flushed");
      fflush(stdout);
    }
  }
  return rl_events_close(events, error);
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  rl_events events;
  levada_error error;
  levada_status status = rl_events_open(&events, argv[1], strtoull(argv[2], NULL, 10), &error);
  if (status == LEVADA_OK) status = copy_lines(&events, &error);
  if (status != LEVADA_OK) fprintf(stderr, "%s\n", error.message);
  rl_events_close(&events, NULL);
  return status != LEVADA_OK;
}
