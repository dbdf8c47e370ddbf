#include "engine/base/support.h"
#include "engine/run/ring.h"

// Tokens of 12 bytes straddle the end of the mapping, since they do not divide a page.
static void spans_stay_contiguous_for_every_reader(void **state) {
  (void)state;
  enum { WORDS = 3, CAPACITY = 341 };
  ring *fifo = NULL;
  ASSERT_OK(ring_create(WORDS * sizeof(uint32_t), CAPACITY, 2, &fifo, &failure));
  uint32_t written = 0, taken[2] = {0};
  for (size_t round = 0; round < 500; round++) {
    size_t room = ring_room(fifo);
    assert_int_equal(room, CAPACITY - (written - size_min(taken[0], taken[1])) / WORDS);
    uint32_t *back = (uint32_t *)ring_at(fifo, &fifo->writer);
    for (size_t i = 0; i < room * WORDS; i++) back[i] = written++;
    ring_advance(fifo, &fifo->writer, room);
    for (size_t r = 0; r < 2; r++) {
      bool ended = true;
      size_t count = size_min(ring_waiting(fifo, &fifo->readers[r], &ended), round * (7 + 6 * r) % 400);
      const uint32_t *front = (const uint32_t *)ring_at(fifo, &fifo->readers[r]);
      for (size_t i = 0; i < count * WORDS; i++) assert_int_equal(front[i], taken[r]++);
      ring_advance(fifo, &fifo->readers[r], count);
      assert_false(ended);
    }
  }
  assert_true(written > 50 * CAPACITY * WORDS);
  ring_destroy(fifo);
}

static void either_side_may_close(void **state) {
  (void)state;
  ring *fifo = NULL;
  bool ended = false;
  ASSERT_OK(ring_create(4, 8, 2, &fifo, &failure));
  ring_reset(fifo, 8);
  ring_advance(fifo, &fifo->readers[0], 5);
  assert_int_equal(ring_room(fifo), 0);
  ring_close(&fifo->readers[1]);
  assert_int_equal(ring_room(fifo), 5);
  ring_close(&fifo->writer);
  assert_int_equal(ring_waiting(fifo, &fifo->readers[0], &ended), 3);
  assert_true(ended);
  ring_destroy(fifo);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(spans_stay_contiguous_for_every_reader),
                                     cmocka_unit_test(either_side_may_close)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
