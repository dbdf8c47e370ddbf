#include "engine/run/background.h"
#include "engine/run/support.h"

#include <pthread.h>
#include <semaphore.h>

typedef struct clerk {
  pthread_t caller;
  sem_t leave; // For each firing.
  size_t firings, fails_at;
} clerk;

static levada_outcome work(levada_firing *firing) {
  clerk *self = firing->state;
  for (size_t i = 0; i < firing->count; i++) {
    sem_wait(&self->leave);
    if (++self->firings != self->fails_at && !pthread_equal(pthread_self(), self->caller)) continue;
    levada_fail(firing->error, LEVADA_FAILED, "out of ink");
    return LEVADA_ERROR;
  }
  return LEVADA_FIRED;
}

// The firings wait for the caller, so a run that was not in the background would never end.
static void a_run_goes_on_beside_its_caller_and_reports_at_its_end(void **state) {
  (void)state;
  const levada_actor_type type = TYPE("clerk", "", PORTS(OUTPUT("out", 1)), .cpu = VARIANT(work));
  clerk self = {pthread_self(), .fails_at = 302};
  sem_init(&self.leave, 0, 0);
  levada_graph *graph = new_graph();
  add(graph, "clerk", &type, &self);
  levada_job *job = NULL;
  ASSERT_OK(create_with(graph, "threads", "1", &job));
  background *runs = NULL;
  ASSERT_OK(background_create(job, &runs, &failure));
  for (size_t run = 1; run <= 101; run++) {
    ASSERT_OK(background_finish(runs, &failure));
    assert_int_equal(self.firings, 3 * (run - 1));
    background_begin(runs, 0, 3);
    for (int i = 0; i < 3; i++) sem_post(&self.leave);
  }
  assert_int_equal(background_finish(runs, &failure), LEVADA_FAILED);
  assert_non_null(strstr(failure.message, "out of ink"));
  background_begin(runs, 0, 1);
  background_destroy(runs);
  destroy(job, graph);
  sem_destroy(&self.leave);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_run_goes_on_beside_its_caller_and_reports_at_its_end)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
