// Whether the actors of a job of unknown length are to move to an accelerator, from what their calls have cost so far.
// It reads no clock.
#ifndef LEVADA_PLAN_ROAMING_H
#define LEVADA_PLAN_ROAMING_H

#include <jansson.h>
#include <levada/status.h>

#define ROAMING_OPEN_NS 5e8 // About what opening a GPU takes.

// An actor's calls on one device.
typedef struct usage {
  double time_ns;
  double calls;  // Those that moved tokens.
  double tokens; // Taken, or given by an actor without inputs.
  double bytes;  // Taken and given.
} usage;

typedef enum verdict {
  VERDICT_UNTIMED,
  VERDICT_PINNED,    // The options name its device, or a neighbour's accelerator.
  VERDICT_CHEAP,     // Its tokens would take about as long to cross a bus.
  VERDICT_MINOR,     // The job's time goes elsewhere.
  VERDICT_SHORT,     // It has not yet taken as long as opening a device would.
  VERDICT_PROMISING, // It is worth a trial.
  VERDICT_NO_DEVICE,
  VERDICT_SLOWER,
  VERDICT_FASTER,
} verdict;

typedef struct roaming_case {
  usage on_cpu, on_device;
  verdict verdict;
} roaming_case;

// Gives each case that is not pinned a verdict up to VERDICT_PROMISING, after `elapsed_ns` on `workers` threads.
// Returns whether any is promising.
bool roaming_weigh(roaming_case *cases, size_t count, double elapsed_ns, size_t workers, double open_ns);

// Whether the calls on a device, after the one that warmed it up, are enough to judge by.
bool roaming_has_sample(usage on_device);

// VERDICT_FASTER or VERDICT_SLOWER; VERDICT_UNTIMED if one side has no token.
verdict roaming_judge(usage on_cpu, usage on_device);

// An entry of a plan's `roaming`. `device` may be null. Returns null when memory runs out.
json_t *roaming_json(const roaming_case *given, const char *device);

#endif
