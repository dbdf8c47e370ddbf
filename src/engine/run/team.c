#include "engine/run/team.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/cpu/cpu.h"
#include "engine/run/spin.h"

#include <stdlib.h>
#include <string.h>

enum {
  HELPER_SPIN_NS = 1200000, // Bridges the gaps within a burst of phases, and a short stretch of other actors.
  LEADER_SPIN_NS = 300000,  // Beyond this the helper has probably lost its core, and may need the leader's.
};

#define MOST_TILES ((size_t)1 << 30)
#define LEADER_ASLEEP (1U << 31)

// A helper learns of a phase and claims its first tile through one cache line.
typedef struct member {
  _Alignas(CACHE_LINE) _Atomic uint64_t range; // The unclaimed tiles: end << 32 | next.
  atomic_uint calls;
  atomic_bool asleep;
  team *group;
  pthread_t thread;
} member;

struct team {
  size_t most, started;
  team_observer *observer;
  void *observer_context;
  atomic_bool quitting;
  // A helper reads the phase only while it holds a tile of it, so a late helper cannot mix two phases.
  _Alignas(CACHE_LINE) levada_task *task;
  void *context;
  size_t first_tile;
  uint64_t float_mode;
  atomic_size_t size;
  _Alignas(CACHE_LINE) atomic_uint unfinished;
  member members[];
};

// The owner takes from the front of its range and a thief from the back, so the owner keeps the tiles it had before.
static bool claim_from(member *owner, bool steal, size_t *out_tile) {
  uint64_t range = atomic_load_explicit(&owner->range, memory_order_relaxed);
  while ((uint32_t)range < range >> 32) {
    uint64_t rest = steal ? range - ((uint64_t)1 << 32) : range + 1;
    if (!atomic_compare_exchange_weak(&owner->range, &range, rest)) continue;
    *out_tile = steal ? rest >> 32 : (uint32_t)range;
    return true;
  }
  return false;
}

static bool claim(team *group, size_t self, size_t *out_tile) {
  if (claim_from(&group->members[self], false, out_tile)) return true;
  size_t size = atomic_load_explicit(&group->size, memory_order_relaxed);
  for (size_t i = 1; self < size && i < size; i++)
    if (claim_from(&group->members[(self + i) % size], true, out_tile)) return true;
  return false;
}

static void work(team *group, size_t self) {
  size_t tile = 0;
  if (!claim(group, self, &tile)) return;
  bool observed = self && group->observer;
  uint64_t begin_ns = observed ? clock_ns() : 0;
  if (self) cpu_restore_denormals(group->float_mode);
  unsigned done = 0;
  do {
    group->task(group->context, group->first_tile + tile);
    done++;
  } while (claim(group, self, &tile));
  if (observed) group->observer(group->observer_context, self, begin_ns, clock_ns());
  if (atomic_fetch_sub(&group->unfinished, done) == (LEADER_ASLEEP | done)) futex_wake(&group->unfinished);
}

static unsigned await_call(member *self, unsigned seen) {
  spin patience = {.limit_ns = HELPER_SPIN_NS};
  while (atomic_load(&self->calls) == seen && spin_again(&patience)) continue;
  while (atomic_load(&self->calls) == seen) {
    atomic_store(&self->asleep, true);
    futex_sleep(&self->calls, seen);
  }
  return atomic_load(&self->calls);
}

static void *help(void *context) {
  member *self = context;
  for (unsigned seen = 0;;) {
    seen = await_call(self, seen);
    if (atomic_load(&self->group->quitting)) return NULL;
    work(self->group, (size_t)(self - self->group->members));
  }
}

static void call(member *helper) {
  atomic_fetch_add(&helper->calls, 1);
  if (atomic_load(&helper->asleep) && atomic_exchange(&helper->asleep, false)) futex_wake(&helper->calls);
}

static void await_tiles(team *group) {
  spin patience = {.limit_ns = LEADER_SPIN_NS};
  while (atomic_load(&group->unfinished))
    if (!spin_again(&patience)) {
      for (unsigned left = atomic_fetch_or(&group->unfinished, LEADER_ASLEEP); left & ~LEADER_ASLEEP;
           left = atomic_load(&group->unfinished))
        futex_sleep(&group->unfinished, left | LEADER_ASLEEP);
      return;
    }
}

static void run_phase(team *group, size_t size, size_t tiles) {
  atomic_store_explicit(&group->size, size, memory_order_relaxed);
  atomic_store_explicit(&group->unfinished, (unsigned)tiles, memory_order_relaxed);
  for (size_t m = 0; m < size; m++) {
    uint64_t begin = divide_up(m * tiles, size), end = divide_up((m + 1) * tiles, size);
    atomic_store_explicit(&group->members[m].range, end << 32 | begin, memory_order_release);
    if (m) call(&group->members[m]);
  }
  work(group, 0);
  await_tiles(group);
}

void team_run(team *group, size_t size, size_t tiles, levada_task *task, void *context) {
  size = size_min(size_min(size, tiles), group->most);
  for (member *next = &group->members[group->started]; group->started < size; next++, group->started++)
    if (thread_start(&next->thread, help, next) != 0) break;
  size = size_min(size, group->started);
  group->task = task;
  group->context = context;
  group->float_mode = cpu_flush_denormals();
  cpu_restore_denormals(group->float_mode);
  for (size_t first = 0; first < tiles; first += MOST_TILES) {
    group->first_tile = first;
    run_phase(group, size, size_min(tiles - first, MOST_TILES));
  }
}

levada_status team_create(size_t most, team_observer *observer, void *context, team **out_team, levada_error *error) {
  size_t size_bytes = sizeof(team) + most * sizeof(member);
  team *group = *out_team = aligned_alloc(CACHE_LINE, size_bytes);
  if (!group) return fail_memory(error, "a team");
  memset(group, 0, size_bytes);
  group->most = most;
  group->started = 1;
  group->observer = observer;
  group->observer_context = context;
  for (size_t m = 0; m < most; m++) group->members[m].group = group;
  return LEVADA_OK;
}

void team_destroy(team *group) {
  if (!group) return;
  atomic_store(&group->quitting, true);
  for (size_t m = 1; m < group->started; m++) call(&group->members[m]);
  for (size_t m = 1; m < group->started; m++) pthread_join(group->members[m].thread, NULL);
  free(group);
}
