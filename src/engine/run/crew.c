#include "engine/run/crew.h"

#include "engine/base/error.h"
#include "engine/plan/plan.h"
#include "engine/run/solo.h"
#include "engine/run/spin.h"

#include <stdlib.h>
#include <string.h>

typedef struct hand {
  // Both sides exchange this word, which orders a member's last look at its rings against a change to them.
  _Alignas(CACHE_LINE) atomic_bool drowsy;
  bool parked;
  bool lent;        // In its latest wait.
  uint64_t busy_ns; // In its latest run.
  pthread_cond_t wake;
  pthread_t thread;
  crew *hands;
} hand;

struct crew {
  size_t size, started;
  crew_sweep *sweep;
  crew_leisure leisure;
  void *context;
  atomic_bool halted;
  atomic_size_t sweeping;
  solo solo;
  _Alignas(CACHE_LINE) pthread_mutex_t lock; // Guards what follows, and `parked`.
  uint64_t runs;
  size_t running, parked;
  bool stalled, quitting;
  hand members[];
};

bool crew_halted(const crew *hands) { return atomic_load_explicit(&hands->halted, memory_order_relaxed); }

static void unpark(hand *member) {
  if (!member->parked) return;
  member->parked = false;
  member->hands->parked--;
  pthread_cond_signal(&member->wake);
}

static void halt(crew *hands) {
  atomic_store(&hands->halted, true);
  for (size_t m = 0; m < hands->size; m++) unpark(&hands->members[m]);
}

static void check_stall(crew *hands) {
  if (!hands->running || hands->parked < hands->running) return;
  hands->stalled = true;
  halt(hands);
}

void crew_wake(crew *hands, uint64_t members) {
  for (; members; members &= members - 1) {
    hand *member = &hands->members[__builtin_ctzll(members)];
    if (!atomic_exchange(&member->drowsy, false)) continue;
    pthread_mutex_lock(&hands->lock);
    unpark(member);
    pthread_mutex_unlock(&hands->lock);
  }
}

bool crew_nudge(crew *hands, uint64_t members) {
  for (; members; members &= members - 1)
    if (atomic_load_explicit(&hands->members[__builtin_ctzll(members)].drowsy, memory_order_relaxed))
      crew_wake(hands, members & -members);
  return !crew_halted(hands);
}

static void park(hand *self) {
  crew *hands = self->hands;
  pthread_mutex_lock(&hands->lock);
  if (atomic_load(&self->drowsy) && !crew_halted(hands)) {
    self->parked = true;
    hands->parked++;
    check_stall(hands);
    while (self->parked) pthread_cond_wait(&self->wake, &hands->lock);
  }
  pthread_mutex_unlock(&hands->lock);
}

static void rest(crew *hands, size_t member) {
  if (hands->leisure.rest) hands->leisure.rest(hands->context, member);
}

// A member that has been of use is likely to be again, and so spins for longer.
static spin patience_of(hand *self) {
  spin patience = {.limit_ns = self->lent ? SPIN_FOR_TILES_NS : PLAN_SPIN_NS};
  self->lent = false;
  return patience;
}

// One moment of waiting, spent on another's work if there is any. False once it is time to sleep.
static bool pass_time(crew *hands, size_t member, spin *patience) {
  if (!hands->leisure.lend || !hands->leisure.lend(hands->context, member)) return spin_again(patience);
  hands->members[member].lent = true;
  *patience = (spin){.limit_ns = SPIN_FOR_TILES_NS};
  return true;
}

// Sweeps until something happens: at first without a break, and then only when woken. Adds the time up to the last
// sweep to `*idle_ns`.
static turn await_work(crew *hands, size_t member, uint64_t *idle_ns) {
  hand *self = &hands->members[member];
  turn result = TURN_IDLE;
  spin patience = patience_of(self);
  uint64_t begin_ns = clock_ns(), end_ns = begin_ns;
  while (result == TURN_IDLE && pass_time(hands, member, &patience)) {
    end_ns = clock_ns();
    result = hands->sweep(hands->context, member);
  }
  if (result == TURN_IDLE) {
    atomic_exchange(&self->drowsy, true);
    result = hands->sweep(hands->context, member);
    if (result == TURN_IDLE) park(self);
    if (result == TURN_IDLE) end_ns = clock_ns();
    atomic_exchange(&self->drowsy, false);
  }
  *idle_ns += end_ns - begin_ns;
  return result;
}

// A member that is done helps the others to finish.
static void linger(crew *hands, size_t member) {
  spin patience = patience_of(&hands->members[member]);
  while (atomic_load(&hands->sweeping) && pass_time(hands, member, &patience)) continue;
}

// Returns with the lock held.
static void take_part(crew *hands, size_t member) {
  turn result = TURN_MOVED;
  uint64_t begin_ns = clock_ns(), idle_ns = 0;
  while (result <= TURN_MOVED && !crew_halted(hands)) {
    if (result == TURN_IDLE) rest(hands, member);
    result = result == TURN_IDLE ? await_work(hands, member, &idle_ns) : hands->sweep(hands->context, member);
  }
  hands->members[member].busy_ns = clock_ns() - begin_ns - idle_ns;
  rest(hands, member);
  atomic_fetch_sub(&hands->sweeping, 1);
  if (result == TURN_DONE && hands->leisure.lend) linger(hands, member);
  pthread_mutex_lock(&hands->lock);
  hands->running--;
  if (result == TURN_HALT) halt(hands);
  check_stall(hands);
  if (!hands->running) pthread_cond_signal(&hands->members[0].wake);
}

static void *serve(void *context) {
  hand *self = context;
  crew *hands = self->hands;
  pthread_mutex_lock(&hands->lock);
  for (uint64_t runs = 0;; runs++) {
    while (hands->runs == runs && !hands->quitting) pthread_cond_wait(&self->wake, &hands->lock);
    if (hands->quitting) break;
    pthread_mutex_unlock(&hands->lock);
    take_part(hands, (size_t)(self - hands->members));
  }
  pthread_mutex_unlock(&hands->lock);
  return NULL;
}

static turn run_alone(crew *hands) {
  uint64_t left = UINT64_MAX >> (64 - hands->size);
  atomic_store(&hands->halted, false);
  for (bool moved = true; moved;) {
    moved = false;
    for (uint64_t members = left; members; members &= members - 1) {
      turn result = hands->sweep(hands->context, (size_t)__builtin_ctzll(members));
      if (result == TURN_HALT) return result;
      if (result == TURN_DONE) left ^= members & -members;
      moved |= result != TURN_IDLE;
    }
  }
  return left ? TURN_IDLE : TURN_DONE;
}

static turn run_together(crew *hands) {
  pthread_mutex_lock(&hands->lock);
  atomic_store(&hands->halted, false);
  hands->stalled = false;
  hands->running = hands->size;
  atomic_store(&hands->sweeping, hands->size);
  hands->runs++;
  for (size_t m = 1; m < hands->size; m++) pthread_cond_signal(&hands->members[m].wake);
  pthread_mutex_unlock(&hands->lock);
  take_part(hands, 0);
  while (hands->running) pthread_cond_wait(&hands->members[0].wake, &hands->lock);
  turn result = hands->stalled ? TURN_IDLE : crew_halted(hands) ? TURN_HALT : TURN_DONE;
  pthread_mutex_unlock(&hands->lock);
  return result;
}

turn crew_run(crew *hands, bool may_solo) {
  if (hands->size == 1) return run_alone(hands);
  if (!may_solo) return run_together(hands);
  uint64_t begin_ns = clock_ns(), busy_ns = 0;
  turn result = solo_wanted(&hands->solo) ? run_alone(hands) : run_together(hands);
  for (size_t m = 0; m < hands->size; m++) busy_ns += hands->members[m].busy_ns;
  solo_observe(&hands->solo, (double)(clock_ns() - begin_ns), (double)busy_ns);
  return result;
}

levada_status crew_create(size_t size, crew_sweep *sweep, crew_leisure leisure, void *context, crew **out_crew,
                          levada_error *error) {
  *out_crew = NULL;
  size_t size_bytes = sizeof(crew) + size * sizeof(hand);
  crew *hands = aligned_alloc(CACHE_LINE, size_bytes);
  if (!hands) return fail_memory(error, "workers");
  memset(hands, 0, size_bytes);
  hands->size = size;
  hands->sweep = sweep;
  hands->leisure = leisure;
  hands->context = context;
  pthread_mutex_init(&hands->lock, NULL);
  for (size_t m = 0; m < size; m++) {
    hands->members[m].hands = hands;
    pthread_cond_init(&hands->members[m].wake, NULL);
  }
  for (hands->started = 1; hands->started < size; hands->started++) {
    hand *member = &hands->members[hands->started];
    int cause = thread_start(&member->thread, serve, member);
    if (!cause) continue;
    crew_destroy(hands);
    return levada_fail(error, LEVADA_NO_MEMORY, "cannot start %zu worker threads: %s", size - 1, strerror(cause));
  }
  *out_crew = hands;
  return LEVADA_OK;
}

void crew_destroy(crew *hands) {
  if (!hands) return;
  pthread_mutex_lock(&hands->lock);
  hands->quitting = true;
  for (size_t m = 1; m < hands->started; m++) pthread_cond_signal(&hands->members[m].wake);
  pthread_mutex_unlock(&hands->lock);
  for (size_t m = 1; m < hands->started; m++) pthread_join(hands->members[m].thread, NULL);
  for (size_t m = 0; m < hands->size; m++) pthread_cond_destroy(&hands->members[m].wake);
  pthread_mutex_destroy(&hands->lock);
  free(hands);
}
