#include "engine/run/team.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/cpu/cpu.h"
#include "engine/run/spin.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum {
  LEADER_SPIN_NS = 300000,   // Beyond this and a tile, a member has probably lost its core, and may need the leader's.
  LONGEST_TILE_NS = 5000000, // After longer tiles, waking the leader costs next to nothing.
};

enum { UNSTARTED, AWAKE, ASLEEP };

#define MOST_TILES ((size_t)1 << 30)
#define LEADER_ASLEEP (1U << 31)

typedef struct helper helper;
typedef struct team team;

// A member learns of a phase and claims its first tile through one cache line.
typedef struct seat {
  _Alignas(CACHE_LINE) _Atomic uint64_t range; // The unclaimed tiles: end << 32 | next.
  atomic_bool taken;                           // By a guest.
  _Atomic(helper *) holder;
} seat;

struct helper {
  _Alignas(CACHE_LINE) atomic_uint state;
  _Atomic(seat *) home; // Null while it has no team.
  team_pool *pool;
  pthread_t thread;
  bool started;
};

struct team {
  _Alignas(CACHE_LINE) seat *seats; // The leader's, its helpers', and then the open ones.
  atomic_size_t owned;
  _Atomic uint64_t open; // The open seats of the latest phase, as a range.
  _Alignas(CACHE_LINE) atomic_bool resting;
  // A member reads the phase only while it holds a tile of it, so a late member cannot mix two phases.
  _Alignas(CACHE_LINE) levada_task *task;
  void *context;
  size_t first_tile;
  uint64_t float_mode;
  atomic_size_t size;
  _Alignas(CACHE_LINE) atomic_uint unfinished;
};

struct team_pool {
  size_t workers, threads;
  team_hooks hooks;
  atomic_bool quitting;
  team *teams;
  helper *helpers;
  seat *seats; // `threads` for each team.
};

static bool has_tiles(const seat *place) {
  uint64_t range = atomic_load(&place->range);
  return (uint32_t)range < range >> 32;
}

// The owner takes from the front of its range and a thief from the back, so the owner keeps the tiles it had before.
static bool claim_from(seat *place, bool steal, size_t *out_tile) {
  uint64_t range = atomic_load_explicit(&place->range, memory_order_relaxed);
  while ((uint32_t)range < range >> 32) {
    uint64_t rest = steal ? range - ((uint64_t)1 << 32) : range + 1;
    if (!atomic_compare_exchange_weak(&place->range, &range, rest)) continue;
    *out_tile = steal ? rest >> 32 : (uint32_t)range;
    return true;
  }
  return false;
}

static bool claim(team *group, size_t place, size_t *out_tile) {
  if (claim_from(&group->seats[place], false, out_tile)) return true;
  size_t size = atomic_load_explicit(&group->size, memory_order_relaxed);
  for (size_t i = 1; place < size && i < size; i++)
    if (claim_from(&group->seats[(place + i) % size], true, out_tile)) return true;
  return false;
}

// Returns the number of tiles that it ran.
static unsigned work(team_pool *pool, team *group, size_t place, size_t thread, size_t most) {
  size_t tile = 0;
  if (!claim(group, place, &tile)) return 0;
  bool observed = place && pool->hooks.observe;
  uint64_t begin_ns = observed ? clock_ns() : 0, own_mode = place ? cpu_flush_denormals() : 0;
  if (place) cpu_restore_denormals(group->float_mode);
  unsigned done = 0;
  do {
    group->task(group->context, group->first_tile + tile);
  } while (++done < most && claim(group, place, &tile));
  if (observed) pool->hooks.observe(pool->hooks.context, thread, (size_t)(group - pool->teams), begin_ns, clock_ns());
  if (atomic_fetch_sub(&group->unfinished, done) == (LEADER_ASLEEP | done)) futex_wake(&group->unfinished);
  if (place) cpu_restore_denormals(own_mode);
  return done;
}

// Each guest starts its search at a seat of its own, and so tends to get the tiles that it had before.
static bool visit(team_pool *pool, team *group, size_t thread, size_t most) {
  uint64_t open = atomic_load_explicit(&group->open, memory_order_relaxed);
  size_t first = (uint32_t)open, count = (open >> 32) - first;
  for (size_t i = 0; i < count; i++) {
    size_t place = first + (thread + i) % count;
    if (!has_tiles(&group->seats[place]) || atomic_exchange(&group->seats[place].taken, true)) continue;
    unsigned done = work(pool, group, place, thread, most);
    atomic_store(&group->seats[place].taken, false);
    if (done) return true;
  }
  return false;
}

static bool visit_others(team_pool *pool, size_t worker, size_t thread, size_t most) {
  for (size_t i = 1; i < pool->workers; i++)
    if (visit(pool, &pool->teams[(worker + i) % pool->workers], thread, most)) return true;
  return false;
}

bool team_lend(team_pool *pool, size_t worker, size_t most) { return visit_others(pool, worker, worker, most); }

void team_rest(team_pool *pool, size_t worker, bool resting) {
  atomic_store_explicit(&pool->teams[worker].resting, resting, memory_order_relaxed);
}

static bool serve(helper *self) {
  team_pool *pool = self->pool;
  const seat *home = atomic_load(&self->home);
  if (!home) return false;
  size_t index = (size_t)(home - pool->seats), worker = index / pool->threads;
  size_t thread = pool->workers + (size_t)(self - pool->helpers);
  team *group = &pool->teams[worker];
  if (has_tiles(home)) return work(pool, group, index % pool->threads, thread, SIZE_MAX);
  return atomic_load_explicit(&group->resting, memory_order_relaxed) && visit_others(pool, worker, thread, SIZE_MAX);
}

static void doze(helper *self) {
  atomic_store(&self->state, ASLEEP);
  const seat *home = atomic_load(&self->home);
  if (!atomic_load(&self->pool->quitting) && !(home && has_tiles(home))) futex_sleep(&self->state, ASLEEP);
  atomic_store(&self->state, AWAKE);
}

static void *help(void *context) {
  helper *self = context;
  spin patience = {.limit_ns = SPIN_FOR_TILES_NS};
  while (!atomic_load(&self->pool->quitting)) {
    if (!serve(self)) {
      if (spin_again(&patience)) continue;
      doze(self);
    }
    patience = (spin){.limit_ns = SPIN_FOR_TILES_NS};
  }
  return NULL;
}

// Linux may queue a new thread behind its busy creator for milliseconds, while other cores idle. This moves it off, and
// leaves it free to go anywhere.
static void send_away(pthread_t thread) {
  cpu_set_t allowed;
  int here = sched_getcpu();
  if (here < 0 || here >= CPU_SETSIZE || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(here, &others);
  if (CPU_COUNT(&others) && pthread_setaffinity_np(thread, sizeof others, &others) == 0)
    pthread_setaffinity_np(thread, sizeof allowed, &allowed);
}

static void call(helper *member) {
  if (atomic_load(&member->state) == AWAKE) return;
  unsigned before = atomic_exchange(&member->state, AWAKE);
  if (before == ASLEEP) futex_wake(&member->state);
  if (before != UNSTARTED) return;
  member->started = thread_start(&member->thread, help, member) == 0;
  if (member->started) send_away(member->thread);
}

static void call_guests(team_pool *pool, size_t count) {
  for (size_t w = 0; count && w < pool->workers; w++) {
    const team *other = &pool->teams[w];
    if (!atomic_load_explicit(&other->resting, memory_order_relaxed)) continue;
    if (pool->hooks.rouse) pool->hooks.rouse(pool->hooks.context, w);
    size_t helpers = size_min(atomic_load(&other->owned), count - 1);
    for (size_t place = 1; place <= helpers; place++) call(atomic_load(&other->seats[place].holder));
    count -= 1 + helpers;
  }
}

static void await_tiles(team *group, uint64_t tile_ns) {
  spin patience = {.limit_ns = LEADER_SPIN_NS + (tile_ns < LONGEST_TILE_NS ? tile_ns : 0)};
  while (atomic_load(&group->unfinished))
    if (!spin_again(&patience)) {
      for (unsigned left = atomic_fetch_or(&group->unfinished, LEADER_ASLEEP); left & ~LEADER_ASLEEP;
           left = atomic_load(&group->unfinished))
        futex_sleep(&group->unfinished, left | LEADER_ASLEEP);
      return;
    }
}

static void run_phase(team_pool *pool, size_t worker, size_t size, size_t tiles) {
  team *group = &pool->teams[worker];
  size_t seated = size_min(size, 1 + atomic_load(&group->owned));
  uint64_t open = seated < size ? (uint64_t)size << 32 | seated : 0;
  if (atomic_load_explicit(&group->open, memory_order_relaxed) != open) atomic_store(&group->open, open);
  atomic_store_explicit(&group->size, size, memory_order_relaxed);
  atomic_store_explicit(&group->unfinished, (unsigned)tiles, memory_order_relaxed);
  for (size_t place = 0; place < size; place++) {
    uint64_t begin = divide_up(place * tiles, size), end = divide_up((place + 1) * tiles, size);
    helper *member = place && place < seated ? atomic_load(&group->seats[place].holder) : NULL;
    atomic_store(&group->seats[place].range, end << 32 | begin);
    if (member) call(member);
  }
  call_guests(pool, size - seated);
  uint64_t begin_ns = clock_ns();
  unsigned done = work(pool, group, 0, worker, SIZE_MAX);
  if (atomic_load(&group->unfinished)) await_tiles(group, (clock_ns() - begin_ns) / size_max(done, 1));
}

void team_run(team_pool *pool, size_t worker, size_t size, size_t tiles, levada_task *task, void *context) {
  team *group = &pool->teams[worker];
  size = size_min(size_min(size, tiles), pool->threads);
  group->task = task;
  group->context = context;
  group->float_mode = cpu_flush_denormals();
  cpu_restore_denormals(group->float_mode);
  for (size_t first = 0; first < tiles; first += MOST_TILES) {
    group->first_tile = first;
    run_phase(pool, worker, size, size_min(tiles - first, MOST_TILES));
  }
}

// A seat keeps its last holder, so a leader that has not yet seen a move only calls a helper in vain.
void team_allot(team_pool *pool, const size_t *owned) {
  for (size_t w = 0; w < pool->workers; w++) {
    team *group = &pool->teams[w];
    while (atomic_load(&group->owned) > owned[w]) {
      helper *leaver = atomic_load(&group->seats[atomic_fetch_sub(&group->owned, 1)].holder);
      atomic_store(&leaver->home, NULL);
    }
  }
  helper *next = pool->helpers;
  for (size_t w = 0; w < pool->workers; w++) {
    team *group = &pool->teams[w];
    for (size_t place = atomic_load(&group->owned) + 1; place <= owned[w]; place++) {
      while (atomic_load(&next->home)) next++;
      atomic_store(&next->home, &group->seats[place]);
      atomic_store(&group->seats[place].holder, next);
      atomic_store(&group->owned, place);
    }
  }
}

levada_status team_pool_create(size_t workers, size_t helpers, team_hooks hooks, team_pool **out_pool,
                               levada_error *error) {
  size_t threads = workers + helpers, head_bytes = round_up(sizeof(team_pool), CACHE_LINE);
  size_t size_bytes = head_bytes + workers * (sizeof(team) + threads * sizeof(seat)) + helpers * sizeof(helper);
  team_pool *pool = *out_pool = aligned_alloc(CACHE_LINE, size_bytes);
  if (!pool) return fail_memory(error, "teams");
  memset(pool, 0, size_bytes);
  pool->workers = workers;
  pool->threads = threads;
  pool->hooks = hooks;
  pool->teams = (team *)((char *)pool + head_bytes);
  pool->helpers = (helper *)(pool->teams + workers);
  pool->seats = (seat *)(pool->helpers + helpers);
  for (size_t w = 0; w < workers; w++) pool->teams[w].seats = pool->seats + w * threads;
  for (size_t h = 0; h < helpers; h++) pool->helpers[h].pool = pool;
  return LEVADA_OK;
}

void team_pool_destroy(team_pool *pool) {
  if (!pool) return;
  atomic_store(&pool->quitting, true);
  helper *end = pool->helpers + (pool->threads - pool->workers);
  for (helper *member = pool->helpers; member < end; member++)
    if (member->started) call(member);
  for (helper *member = pool->helpers; member < end; member++)
    if (member->started) pthread_join(member->thread, NULL);
  free(pool);
}
