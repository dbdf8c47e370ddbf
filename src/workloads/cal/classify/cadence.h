// Whether an actor's firings can be computed side by side, and if not, why.
//
// They can if its choice of action follows a fixed cycle, and if it forgets: after some cycles, its state no longer
// depends on what it was before them. Any run of cycles can then be computed from a few that precede it.
#ifndef LEVADA_CAL_CADENCE_H
#define LEVADA_CAL_CADENCE_H

#include "workloads/cal/front/syntax.h"

enum { CAL_MOST_PRIVATE_BYTES = 8 << 10, CAL_MOST_TABLE_BYTES = 48 << 10, CAL_MOST_INLINED = 100000 };
enum { CAL_MOST_MOVED = 1 << 16 }; // The tokens of a cycle, or of a member's port in an iteration.

// A scalar of the state that a firing reads before it writes it.
typedef struct cal_tap {
  cal_variable *variable;
  size_t index;
  size_t port, back; // It holds the token so many before the next of that port. With 0, it never changes.
} cal_tap;

// A read of a window that always finds the token at `rising + index`, or at `falling - index`, from the firing's first.
typedef struct cal_view {
  int64_t rising, falling;
  bool rises, falls;
} cal_view;

typedef struct cal_cadence {
  const char *obstacle; // Null if there is none.
  cal_place place;      // Of the obstacle, or else of the actor.

  size_t prologue, period;          // The firings before the first cycle, and those of each.
  size_t *tokens;                   // That each port moves in a cycle, at most.
  uint32_t first_ports, last_ports; // Masks of those that the first and the last firing of a cycle use.
  bool varies;                      // Guards decide how many are sent.
  size_t memory;                    // In cycles.
  cal_tap *taps;                    // Null unless the period is 1, and the state is only copies of tokens.
  size_t tap_count;
  size_t viewed_port; // One more than the port, if every read of the window has a view of that port; otherwise 0.

  double work;                                // Of a cycle, in operations; a guess.
  size_t private_bytes, table_bytes, inlined; // What a thread of a kernel would need, and the nodes of its code.
  bool has_effects, polls;                    // It prints or calls a native; a guard calls one.
} cal_cadence;

// Kept in the actor.
const cal_cadence *cal_classify(cal_compiler *c, cal_entity *actor);

// "stateless", "window", "cycle" or "varying"; and a sentence that says so.
const char *cal_cadence_name(const cal_cadence *cadence);
const char *cal_cadence_explain(cal_compiler *c, const cal_cadence *cadence);

// Finds what the actor's text alone shows. `out_work` gets each action's.
void cal_survey(cal_compiler *c, cal_entity *actor, cal_cadence *out_cadence, double *out_work);

#endif
