// Buffers, copies, events and recordings, without kernels.
#include "conformance.h"

enum { GUARD_BYTES = 67, GUARD = 0xA5 };

static const size_t odd_sizes[] = {0, 1, 3, 64, 1001, 65537, (2 << 20) + 5};

static size_t odd_size(size_t index) { return is_simulated() ? odd_sizes[index] % 5000 : odd_sizes[index]; }

static uint8_t *new_pattern(size_t size_bytes, unsigned seed) {
  uint8_t *bytes = new_array(size_bytes, 1);
  for (size_t i = 0; i < size_bytes; i++) bytes[i] = (uint8_t)((i + seed) * 2654435761U >> 13);
  return bytes;
}

static void assert_holds(levada_memory memory, const void *expected, size_t size_bytes) {
  void *found = new_array(size_bytes, 1);
  ASSERT_OK(levada_memory_read(found, memory, size_bytes, &failure));
  assert_int_equal(memcmp(found, expected, size_bytes), 0);
  free(found);
}

static void the_device_describes_itself(void **state) {
  (void)state;
  const device_info *info = device_describe(device);
  assert_true(*info->name && info->memory_bytes > 0 && info->units > 0);
  assert_non_null(strstr("cpu gpu fpga", info->kind));
  assert_int_equal(info->block_threads > 0, address.backend != DEVICE_CPU);
  assert_int_equal(info->shared_bytes > 0, address.backend != DEVICE_CPU);
}

// Each size comes twice, so that the second buffer is likely to reuse what the first made dirty.
static void new_buffers_are_zero_and_aligned(void **state) {
  (void)state;
  for (size_t i = 0; i < 4 * COUNT_OF(odd_sizes); i++) {
    size_t size = odd_size(i / 4);
    bool mapped = i & 2;
    levada_buffer *buffer = new_buffer(size, mapped);
    uint8_t *zeros = new_array(size, 1), *dirt = new_pattern(size, 1);
    assert_holds(at(buffer, 0), zeros, size);
    assert_int_equal(levada_buffer_data(buffer) != NULL, mapped || address.backend == DEVICE_CPU);
    assert_int_equal((uintptr_t)levada_buffer_data(buffer) % 64, 0);
    ASSERT_OK(levada_memory_write(at(buffer, 0), dirt, size, &failure));
    assert_holds(at(buffer, 0), dirt, size);
    levada_buffer_destroy(buffer);
    free(zeros);
    free(dirt);
  }
}

static void check_copy(size_t size, bool to_mapped, bool from_mapped, bool recorded) {
  size_t whole = size + 2 * (size_t)GUARD_BYTES;
  uint8_t *pattern = new_pattern(size, 7), *expected = memset(new_array(whole, 1), GUARD, whole);
  levada_buffer *from = new_buffer(size + 5, from_mapped), *to = new_buffer(whole, to_mapped);
  ASSERT_OK(levada_memory_write(at(to, 0), expected, whole, &failure));
  ASSERT_OK(levada_memory_write(at(from, 5), pattern, size, &failure));
  device_recording *recording = NULL;
  if (recorded) ASSERT_OK(device_record_begin(device, &failure));
  ASSERT_OK(device_copy(device, at(to, GUARD_BYTES), at(from, 5), size, &failure));
  if (recorded) {
    ASSERT_OK(device_record_end(device, &recording, &failure));
    assert_holds(at(to, 0), expected, whole);
    ASSERT_OK(device_replay(recording, &failure));
  }
  memcpy(expected + GUARD_BYTES, pattern, size);
  assert_holds(at(to, 0), expected, whole);
  device_recording_destroy(recording);
  levada_buffer_destroy(from);
  levada_buffer_destroy(to);
  free(pattern);
  free(expected);
}

static void copies_touch_only_their_range(void **state) {
  (void)state;
  for (size_t i = 0; i < 4 * COUNT_OF(odd_sizes); i++) check_copy(odd_size(i / 4), i & 1, i & 2, false);
}

static void recorded_copies_run_only_on_replay(void **state) {
  (void)state;
  for (size_t i = 0; i < 4 * COUNT_OF(odd_sizes); i++) check_copy(odd_size(i / 4), i & 1, i & 2, true);
}

static void a_replay_reads_what_the_host_wrote_last(void **state) {
  (void)state;
  levada_buffer *mapped = new_buffer(8, true), *plain = new_buffer(8, false);
  uint32_t *host = levada_buffer_data(mapped);
  device_event *done = NULL;
  device_recording *recording = NULL;
  ASSERT_OK(device_event_create(device, false, &done, &failure));
  ASSERT_OK(device_record_begin(device, &failure));
  ASSERT_OK(device_copy(device, at(plain, 0), at(mapped, 0), 4, &failure));
  ASSERT_OK(device_copy(device, at(plain, 4), at(plain, 0), 4, &failure));
  ASSERT_OK(device_copy(device, at(mapped, 4), at(plain, 4), 4, &failure));
  ASSERT_OK(device_record_end(device, &recording, &failure));
  for (uint32_t round = 1; round <= 50; round++) {
    host[0] = round;
    ASSERT_OK(device_replay(recording, &failure));
    ASSERT_OK(device_event_mark(done, &failure));
    ASSERT_OK(device_event_wait(done, &failure));
    assert_int_equal(host[1], round);
  }
  device_recording_destroy(recording);
  device_event_destroy(done);
  levada_buffer_destroy(mapped);
  levada_buffer_destroy(plain);
}

static void bad_ranges_are_refused(void **state) {
  (void)state;
  levada_buffer *buffer = new_buffer(100, false);
  char host[128] = "";
  ASSERT_FAILS(levada_memory_write(at(buffer, 90), host, 11, &failure), LEVADA_INVALID, "11 bytes at offset 90");
  ASSERT_FAILS(levada_memory_read(host, at(buffer, SIZE_MAX), 2, &failure), LEVADA_INVALID, "buffer has 100");
  ASSERT_FAILS(levada_memory_read(host, at(NULL, 0), 2, &failure), LEVADA_INVALID, "no buffer");
  ASSERT_FAILS(device_copy(device, at(buffer, 9), at(buffer, 0), 10, &failure), LEVADA_INVALID, "overlaps");
  ASSERT_FAILS(device_copy(device, at(buffer, 0), at(buffer, 95), 10, &failure), LEVADA_INVALID, "source");
  assert_int_equal(device_copy(device, at(NULL, 0), at(buffer, 0), 1, NULL), LEVADA_INVALID);
  if (address.backend != DEVICE_CPU) {
    levada_device *cpu = NULL;
    ASSERT_OK(device_open((device_address){DEVICE_CPU, 0}, &cpu, &failure));
    ASSERT_FAILS(device_copy(cpu, at(buffer, 0), at(buffer, 50), 1, &failure), LEVADA_INVALID, "expected cpu");
    device_close(cpu);
  }
  levada_buffer_destroy(buffer);
}

static void a_buffer_larger_than_memory_is_refused(void **state) {
  (void)state;
  const device_info *info = device_describe(device);
  levada_buffer *buffer = NULL;
  ASSERT_FAILS(levada_buffer_create(device, info->memory_bytes + 1, &buffer, &failure), LEVADA_NO_MEMORY, info->id);
  ASSERT_FAILS(device_mapped_create(device, SIZE_MAX, &buffer, &failure), LEVADA_NO_MEMORY, info->id);
  if (address.backend == DEVICE_CUDA) // The context holds part of it, so this reaches the driver and fails there.
    ASSERT_FAILS(levada_buffer_create(device, info->memory_bytes, &buffer, &failure), LEVADA_NO_MEMORY, "cuMemAlloc");
  assert_null(buffer);
  check_copy(100, false, false, false);
}

static void what_cannot_be_recorded_is_refused(void **state) {
  (void)state;
  levada_buffer *buffer = new_buffer(8, false), *second = NULL;
  device_recording *recording = NULL;
  device_event *event = NULL;
  char host[8] = "";
  ASSERT_OK(device_event_create(device, false, &event, &failure));
  ASSERT_FAILS(device_record_end(device, &recording, &failure), LEVADA_INVALID, "not recording");
  ASSERT_OK(device_record_begin(device, &failure));
  ASSERT_FAILS(device_record_begin(device, &failure), LEVADA_INVALID, "is recording");
  ASSERT_FAILS(levada_memory_write(at(buffer, 0), host, 8, &failure), LEVADA_INVALID, "is recording");
  ASSERT_FAILS(levada_memory_read(host, at(buffer, 0), 8, &failure), LEVADA_INVALID, "is recording");
  ASSERT_FAILS(levada_buffer_create(device, 8, &second, &failure), LEVADA_INVALID, "is recording");
  ASSERT_FAILS(device_event_mark(event, &failure), LEVADA_INVALID, "is recording");
  ASSERT_FAILS(device_wait(device, &failure), LEVADA_INVALID, "is recording");
  ASSERT_OK(device_record_end(device, &recording, &failure));
  ASSERT_OK(device_replay(recording, &failure));
  assert_holds(at(buffer, 0), host, 8);
  device_recording_destroy(recording);
  device_event_destroy(event);
  levada_buffer_destroy(buffer);
}

static void timed_events_are_ordered(void **state) {
  (void)state;
  size_t size = is_simulated() ? 64 << 10 : 8 << 20;
  device_event *start = NULL, *end = NULL, *untimed = NULL;
  uint64_t time_ns = 0;
  ASSERT_OK(device_event_create(device, true, &start, &failure));
  ASSERT_OK(device_event_create(device, true, &end, &failure));
  ASSERT_OK(device_event_create(device, false, &untimed, &failure));
  ASSERT_OK(device_event_wait(start, &failure));
  ASSERT_OK(device_follow(device, start, &failure));
  ASSERT_FAILS(device_event_elapsed(start, end, &time_ns, &failure), LEVADA_INVALID, "marked");

  levada_buffer *buffer = new_buffer(2 * size, false);
  ASSERT_OK(device_event_mark(start, &failure));
  ASSERT_OK(device_copy(device, at(buffer, size), at(buffer, 0), size, &failure));
  ASSERT_OK(device_event_mark(untimed, &failure));
  ASSERT_OK(device_event_mark(end, &failure));
  ASSERT_OK(device_event_wait(end, &failure));
  ASSERT_OK(device_event_elapsed(start, end, &time_ns, &failure));
  assert_true(time_ns > 0);
  ASSERT_OK(device_event_elapsed(end, start, &time_ns, &failure));
  assert_int_equal(time_ns, 0);
  ASSERT_FAILS(device_event_elapsed(start, untimed, &time_ns, &failure), LEVADA_INVALID, "timed");
  device_event_destroy(start);
  device_event_destroy(end);
  device_event_destroy(untimed);
  levada_buffer_destroy(buffer);
}

static void a_buffer_may_outlive_its_queue(void **state) {
  (void)state;
  levada_device *second = NULL;
  levada_buffer *buffer = NULL;
  ASSERT_OK(device_open(address, &second, &failure));
  ASSERT_OK(levada_buffer_create(second, 8, &buffer, &failure));
  device_close(second);
  ASSERT_OK(levada_memory_write(at(buffer, 0), "abcd", 4, &failure));
  ASSERT_OK(device_copy(device, at(buffer, 4), at(buffer, 0), 4, &failure));
  ASSERT_OK(device_wait(device, &failure));
  assert_holds(at(buffer, 0), "abcdabcd", 8);
  levada_buffer_destroy(buffer);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      DEVICE_TEST(the_device_describes_itself),
      DEVICE_TEST(new_buffers_are_zero_and_aligned),
      DEVICE_TEST(copies_touch_only_their_range),
      DEVICE_TEST(recorded_copies_run_only_on_replay),
      DEVICE_TEST(a_replay_reads_what_the_host_wrote_last),
      DEVICE_TEST(bad_ranges_are_refused),
      DEVICE_TEST(a_buffer_larger_than_memory_is_refused),
      DEVICE_TEST(what_cannot_be_recorded_is_refused),
      DEVICE_TEST(timed_events_are_ordered),
      DEVICE_TEST(a_buffer_may_outlive_its_queue),
  };
  return run_conformance(tests, COUNT_OF(tests), false);
}
