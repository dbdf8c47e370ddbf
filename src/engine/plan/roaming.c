#include "engine/plan/roaming.h"

#include <math.h>

#define LEAST_NS_A_BYTE 0.5 // Five times what a modest bus takes.
#define LEAST_CALL_NS 10e3  // A launch and a wait take longer, and a feedback loop keeps calls this small anywhere.
#define LEAST_SHARE 0.02    // Of the job's time, for one actor.
#define LARGE_SHARE 0.5     // Of the job's time for one actor, or of all the workers' time for them all.
#define SAMPLE_NS 20e6
#define SAMPLE_CALLS 16
#define MARGIN 0.9 // A device must cut the time to this.

static verdict weigh_alone(usage on_cpu, double elapsed_ns) {
  if (on_cpu.tokens == 0) return VERDICT_UNTIMED;
  if (on_cpu.time_ns < fmax(LEAST_NS_A_BYTE * on_cpu.bytes, LEAST_CALL_NS * on_cpu.calls)) return VERDICT_CHEAP;
  return on_cpu.time_ns < LEAST_SHARE * elapsed_ns ? VERDICT_MINOR : VERDICT_PROMISING;
}

bool roaming_weigh(roaming_case *cases, size_t count, double elapsed_ns, size_t workers, double open_ns) {
  double total_ns = 0, most_ns = 0;
  for (roaming_case *each = cases; each < cases + count; each++) {
    if (each->verdict != VERDICT_PINNED) each->verdict = weigh_alone(each->on_cpu, elapsed_ns);
    if (each->verdict != VERDICT_PROMISING) continue;
    total_ns += each->on_cpu.time_ns;
    most_ns = fmax(most_ns, each->on_cpu.time_ns);
  }
  // Actors that run side by side hold the job up only for as long as the busiest does, or as they fill every worker.
  double held_ns = fmax(most_ns, total_ns / (double)workers);
  verdict all = held_ns < LARGE_SHARE * elapsed_ns ? VERDICT_MINOR
                : held_ns < open_ns                ? VERDICT_SHORT
                                                   : VERDICT_PROMISING;
  for (roaming_case *each = cases; each < cases + count; each++)
    if (each->verdict == VERDICT_PROMISING) each->verdict = all;
  return total_ns > 0 && all == VERDICT_PROMISING;
}

bool roaming_has_sample(usage on_device) {
  return on_device.tokens > 0 && (on_device.time_ns >= SAMPLE_NS || on_device.calls >= SAMPLE_CALLS);
}

verdict roaming_judge(usage on_cpu, usage on_device) {
  if (on_cpu.tokens == 0 || on_device.tokens == 0) return VERDICT_UNTIMED;
  bool gains = on_device.time_ns / on_device.tokens < MARGIN * on_cpu.time_ns / on_cpu.tokens;
  return gains ? VERDICT_FASTER : VERDICT_SLOWER;
}

static json_t *cost_json(usage used) { return used.tokens > 0 ? json_real(used.time_ns / used.tokens) : json_null(); }

json_t *roaming_json(const roaming_case *given, const char *device) {
  static const char *const names[] = {
      [VERDICT_UNTIMED] = "untimed",     [VERDICT_PINNED] = "pinned", [VERDICT_CHEAP] = "cheap",
      [VERDICT_MINOR] = "minor",         [VERDICT_SHORT] = "short",   [VERDICT_PROMISING] = "untimed",
      [VERDICT_NO_DEVICE] = "no_device", [VERDICT_SLOWER] = "slower", [VERDICT_FASTER] = "faster"};
  return json_pack("{s:o, s:s?, s:o, s:s}", "cpu_ns_per_token", cost_json(given->on_cpu), "device", device,
                   "device_ns_per_token", cost_json(given->on_device), "verdict", names[given->verdict]);
}
