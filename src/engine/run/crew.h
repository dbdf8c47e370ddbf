// The threads of a job. Each sweeps over its own work until that is done, and sleeps while it cannot go on. Member 0
// is the caller's thread.
#ifndef LEVADA_RUN_CREW_H
#define LEVADA_RUN_CREW_H

#include <levada/status.h>

typedef enum turn {
  TURN_IDLE,  // Nothing can be done until another member moves tokens.
  TURN_MOVED, // Something was done, and more is to come.
  TURN_DONE,
  TURN_HALT, // Every member is to stop.
} turn;

typedef struct crew crew;
typedef turn crew_sweep(void *context, size_t member);

// What members do while they cannot go on. Give both functions or neither.
typedef struct crew_leisure {
  void (*rest)(void *context, size_t member); // It begins to wait, or has ended its run.
  bool (*lend)(void *context, size_t member); // Does some of another's work; false if there is none.
} crew_leisure;

// `size` is at most 64, so a set of members is a mask.
levada_status crew_create(size_t size, crew_sweep *sweep, crew_leisure leisure, void *context, crew **out_crew,
                          levada_error *error);
void crew_destroy(crew *hands);

// Returns when no member is sweeping: TURN_DONE, TURN_HALT, or TURN_IDLE for a stall. With `may_solo`, the caller
// sweeps for them all while solo.h finds that quicker.
turn crew_run(crew *hands, bool may_solo);

bool crew_halted(const crew *hands);

// Has `members` sweep again. A member must call it after changing their rings, before its own sweep returns.
void crew_wake(crew *hands, uint64_t members);

// A cheaper crew_wake that may miss a member who is just falling asleep. False once the crew has halted.
bool crew_nudge(crew *hands, uint64_t members);

#endif
