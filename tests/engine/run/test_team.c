// Teams, alone and under actors.
#include "engine/run/runtime.h"
#include "engine/run/support.h"

#include <float.h>
#include <sched.h>

static void count_tile(void *context, size_t tile) { ((unsigned *)context)[tile]++; }

static void each_tile_runs_once(void **state) {
  (void)state;
  team_pool *pool = NULL;
  ASSERT_OK(team_pool_create(1, 3, (team_hooks){0}, &pool, &failure));
  for (size_t round = 0; round < 3000; round++) {
    unsigned counts[40] = {0};
    size_t tiles = round * 7 % COUNT_OF(counts);
    team_allot(pool, (size_t[]){round / 7 % 4});
    team_run(pool, 0, 1 + round % 5, tiles, count_tile, counts);
    for (size_t tile = 0; tile < COUNT_OF(counts); tile++) assert_int_equal(counts[tile], tile < tiles);
  }
  team_pool_destroy(pool);
}

static bool flushes(void) {
  volatile float tiny = FLT_MIN, quarter = 0.25F;
  volatile union {
    float value;
    uint32_t bits;
  } product = {tiny * quarter};
  return product.bits == 0;
}

// Two tiles that wait for each other, and so are on two threads.
typedef struct meeting {
  atomic_uint arrived;
  bool flushed[2], deaf[2];
} meeting;

static void meet(void *context, size_t tile) {
  meeting *both = context;
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  both->deaf[tile] = sigismember(&blocked, SIGINT);
  both->flushed[tile] = flushes();
  atomic_fetch_add(&both->arrived, 1);
  while (atomic_load(&both->arrived) < 2) sched_yield();
}

static levada_outcome fire_meeting(levada_firing *firing) {
  levada_actor_parallel(firing->actor, 2, meet, firing->state);
  return LEVADA_FIRED;
}

static levada_outcome note_mode(levada_firing *firing) {
  *(bool *)firing->state = flushes();
  return LEVADA_FIRED;
}

static void only_team_actors_flush_denormals(void **state) {
  (void)state;
  const levada_actor_type host =
      TYPE("t", .ports = PORTS(OUTPUT("out", 1)), .traits = LEVADA_TEAM, .cpu = VARIANT(fire_meeting));
  const levada_actor_type other = TYPE("t", .ports = PORTS(INPUT("in", 1)), .cpu = VARIANT(note_mode));
  meeting both = {0};
  bool other_flushed = true;
  levada_graph *graph = new_graph();
  levada_job *job = NULL;
  add(graph, "host", &host, &both);
  add(graph, "other", &other, &other_flushed);
  join(graph, "host.out", "other.in");
  ASSERT_OK(create_placed(graph, (plan_actor[2]){{.team = 2}}, NULL, &job));
  ASSERT_OK(levada_job_run(job, 0, 1, &failure));
  assert_true(both.flushed[0] && both.flushed[1]);
  assert_true(both.deaf[0] != both.deaf[1]);
  assert_false(other_flushed || flushes());
  destroy(job, graph);
}

enum { ROW = 10 };

static void row_region(const levada_actor *actor, size_t port, size_t slice, size_t slices, size_t *out_begin,
                       size_t *out_end) {
  (void)actor, (void)port;
  *out_begin = slice * ROW / slices;
  *out_end = (slice + 1) * ROW / slices;
}

// Writes the number of its slice. The context is a slice that fails.
static levada_outcome paint(levada_firing *firing) {
  size_t begin = 0, end = 0;
  row_region(firing->actor, 0, firing->slice, firing->slices, &begin, &end);
  memset((char *)firing->ports[0].data + begin, '0' + (int)firing->slice, end - begin);
  if (firing->slice != *(size_t *)firing->state) return LEVADA_FIRED;
  levada_fail(firing->error, LEVADA_IO, "slice %zu is out of paint", firing->slice);
  return LEVADA_ERROR;
}

static levada_outcome keep_row(levada_firing *firing) {
  memcpy(firing->state, firing->ports[0].data, ROW);
  return LEVADA_FIRED;
}

static void slices_spread_over_the_team(void **state) {
  (void)state;
  const levada_actor_type painter = TYPE("t", .ports = PORTS({"out", LEVADA_OUTPUT, {LEVADA_U8, 1, {ROW}}, {1}}),
                                         .cpu = VARIANT(paint), .slice_region = row_region);
  const levada_actor_type keeper =
      TYPE("t", .ports = PORTS({"in", LEVADA_INPUT, {LEVADA_U8, 1, {ROW}}, {1}}), .cpu = VARIANT(keep_row));
  size_t failing = SIZE_MAX;
  char row[ROW + 1] = "";
  levada_graph *graph = new_graph();
  levada_job *job = NULL;
  add(graph, "painter", &painter, &failing);
  add(graph, "keeper", &keeper, row);
  join(graph, "painter.out", "keeper.in");
  ASSERT_OK(create_placed(graph, (plan_actor[2]){{.team = 3}}, NULL, &job));
  ASSERT_OK(levada_job_run(job, 0, 1, &failure));
  assert_string_equal(row, "0001112222");
  failing = 2;
  ASSERT_FAILS(levada_job_run(job, 0, 1, &failure), LEVADA_IO, "slice 2 is out of paint");
  destroy(job, graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_tile_runs_once),
      cmocka_unit_test(only_team_actors_flush_denormals),
      cmocka_unit_test(slices_spread_over_the_team),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
