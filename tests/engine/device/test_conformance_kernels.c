// Programs and launches, and their order across queues, threads and replays.
#include "conformance.h"
#include "engine/base/portable.h"

#include <pthread.h>
#include <signal.h>

extern const char embedded_conformance_cl[];

enum { GUARD = 0x5A5A5A5A, THREADS = 32 };

#define LONG_CHURN (is_simulated() ? 1000 : 2000000)

#define VALUE(variable) ((levada_argument){.value = &(variable), .value_bytes = sizeof(variable)})

static levada_program *new_program(levada_device *queue) {
  levada_program *program = NULL;
  ASSERT_OK(levada_program_create(queue, (const char *[]){embedded_conformance_cl, NULL}, &program, &failure));
  return program;
}

static levada_kernel *kernel_of(levada_program *program, const char *name) {
  levada_kernel *kernel = NULL;
  ASSERT_OK(levada_program_kernel(program, name, &kernel, &failure));
  return kernel;
}

static void affine(levada_program *program, levada_memory out, levada_memory in, uint32_t factor, uint32_t offset,
                   uint64_t count) {
  levada_argument arguments[] = {{.memory = out}, {.memory = in}, VALUE(factor), VALUE(offset), VALUE(count)};
  ASSERT_OK(levada_kernel_launch(kernel_of(program, "affine"), 3, THREADS, arguments, COUNT_OF(arguments), &failure));
}

static levada_status churn(levada_kernel *kernel, levada_memory memory, uint32_t steps) {
  return levada_kernel_launch(kernel, 1, 1, (levada_argument[]){{.memory = memory}, VALUE(steps)}, 2, &failure);
}

static uint32_t churned(uint32_t x, uint32_t steps) {
  for (uint32_t i = 0; i < steps; i++) {
    x ^= x << 13;
    x ^= x >> 17;
    x ^= x << 5;
  }
  return x;
}

static uint32_t word_at(levada_memory memory) {
  uint32_t word = 0;
  ASSERT_OK(levada_memory_read(&word, memory, sizeof word, &failure));
  return word;
}

static void check_affine(levada_program *program, size_t count, bool out_mapped, bool in_mapped) {
  levada_buffer *out = new_buffer(4 * (count + 6), out_mapped), *in = new_buffer(4 * (count + 1), in_mapped);
  uint32_t *words = new_array(count + 6, 4);
  for (size_t i = 0; i < count; i++) words[i] = (uint32_t)(i * i);
  ASSERT_OK(levada_memory_write(at(in, 4), words, 4 * count, &failure));
  affine(program, at(out, 0), at(NULL, 0), 0, GUARD, count + 6);
  affine(program, at(out, 12), at(in, 4), 3, 7, count);
  ASSERT_OK(levada_memory_read(words, at(out, 0), 4 * (count + 6), &failure));
  for (size_t i = 0; i < count + 6; i++)
    assert_int_equal(words[i], i < 3 || i >= count + 3 ? GUARD : (uint32_t)(3 * (i - 3) * (i - 3) + 7));
  free(words);
  levada_buffer_destroy(out);
  levada_buffer_destroy(in);
}

static void kernels_touch_only_their_range(void **state) {
  (void)state;
  static const size_t counts[] = {0, 1, 31, 97, 10007};
  levada_program *program = new_program(device);
  for (size_t i = 0; i < 4 * COUNT_OF(counts); i++)
    if (i % 4 == 0 || reach) check_affine(program, counts[i / 4], i & 1, i & 2);
  levada_program_destroy(program);
}

static void a_block_shares_memory(void **state) {
  (void)state;
  float found[3][64][4];
  levada_program *program = new_program(device);
  levada_buffer *out = new_buffer(sizeof found, false);
  levada_argument argument = {.memory = at(out, 0)};
  ASSERT_OK(levada_kernel_launch(kernel_of(program, "mirror"), 3, 64, &argument, 1, &failure));
  ASSERT_OK(levada_memory_read(found, at(out, 0), sizeof found, &failure));
  for (int block = 0; block < 3; block++)
    for (int thread = 0; thread < 64; thread++) {
      float expected[4] = {(float)(100 * block + 63 - thread), (float)thread, (float)block, 3};
      assert_memory_equal(found[block][thread], expected, sizeof expected);
    }
  levada_buffer_destroy(out);
  levada_program_destroy(program);
}

static void arithmetic_matches_the_host(void **state) {
  (void)state;
  static float pairs[4096][2], found[4096][2];
  uint64_t count = COUNT_OF(pairs), a = 0xD2E7470EE14C6C93, b = 0xCA5A826395121157, high = 0;
  for (uint32_t i = 0; i < 2 * count; i++) pairs[i / 2][i % 2] = (float)churned(i + 1, 9) * 0x1p-20F;
  levada_program *program = new_program(device);
  levada_buffer *buffer = new_buffer(sizeof pairs, false);
  ASSERT_OK(levada_memory_write(at(buffer, 0), pairs, sizeof pairs, &failure));
  ASSERT_OK(levada_kernel_launch(kernel_of(program, "divide_and_root"), 2, THREADS,
                                 (levada_argument[]){{.memory = at(buffer, 0)}, VALUE(count)}, 2, &failure));
  ASSERT_OK(levada_memory_read(found, at(buffer, 0), sizeof found, &failure));
  for (size_t i = 0; i < count; i++)
    assert_true(found[i][0] == pairs[i][0] / pairs[i][1] && found[i][1] == sqrtf(pairs[i][0]));

  ASSERT_OK(levada_kernel_launch(kernel_of(program, "multiply_high"), 1, 1,
                                 (levada_argument[]){{.memory = at(buffer, 8)}, VALUE(a), VALUE(b)}, 3, &failure));
  ASSERT_OK(levada_memory_read(&high, at(buffer, 8), sizeof high, &failure));
  assert_int_equal(high, levada_multiply_high(a, b));
  levada_buffer_destroy(buffer);
  levada_program_destroy(program);
}

// As in a ring: the host fills one slot while a kernel is busy with another.
static void host_and_device_share_a_mapped_buffer(void **state) {
  (void)state;
  if (!reach) skip();
  levada_program *program = new_program(device);
  levada_buffer *buffer = new_buffer(12, true);
  uint32_t *host = levada_buffer_data(buffer);
  device_event *done = NULL;
  ASSERT_OK(device_event_create(device, false, &done, &failure));
  host[0] = 1;
  ASSERT_OK(churn(kernel_of(program, "churn"), at(buffer, 0), LONG_CHURN));
  host[1] = 20;
  affine(program, at(buffer, 8), at(buffer, 4), 2, 1, 1);
  ASSERT_OK(device_event_mark(done, &failure));
  ASSERT_OK(device_event_wait(done, &failure));
  assert_memory_equal(host, ((uint32_t[]){churned(1, LONG_CHURN), 20, 41}), 12);
  device_event_destroy(done);
  levada_buffer_destroy(buffer);
  levada_program_destroy(program);
}

static void a_kernel_takes_host_memory_only_within_reach(void **state) {
  (void)state;
  enum { PAGE_BYTES = 64 << 10 };
  levada_program *program = new_program(device);
  void *pages = aligned_alloc(PAGE_BYTES, PAGE_BYTES);
  levada_buffer *buffers[] = {[REACH_MAPPED] = new_buffer(4, true), [REACH_ADOPTED] = NULL};
  ASSERT_OK(device_adopt(device, pages, PAGE_BYTES, &buffers[REACH_ADOPTED], &failure));
  assert_ptr_equal(levada_buffer_data(buffers[REACH_ADOPTED]), pages);
  for (device_reach needed = REACH_MAPPED; needed <= REACH_ADOPTED; needed++) {
    *(uint32_t *)levada_buffer_data(buffers[needed]) = 9;
    levada_kernel *kernel = kernel_of(program, "churn");
    if (reach < needed) {
      ASSERT_FAILS(churn(kernel, at(buffers[needed], 0), 5), LEVADA_INVALID, "cannot reach");
    } else {
      ASSERT_OK(churn(kernel, at(buffers[needed], 0), 5));
      assert_int_equal(word_at(at(buffers[needed], 0)), churned(9, 5));
    }
    levada_buffer_destroy(buffers[needed]);
  }
  free(pages);
  levada_program_destroy(program);
}

static void a_queue_follows_another(void **state) {
  (void)state;
  levada_device *second = NULL;
  device_event *done = NULL;
  ASSERT_OK(device_open(address, &second, &failure));
  ASSERT_OK(device_event_create(device, false, &done, &failure));
  levada_program *program = new_program(device);
  levada_buffer *value = new_buffer(4, false), *result = new_buffer(4, true);
  uint32_t expected = 1;
  ASSERT_OK(levada_memory_write(at(value, 0), &expected, 4, &failure));
  for (int round = 0; round < 3; round++) {
    ASSERT_OK(churn(kernel_of(program, "churn"), at(value, 0), LONG_CHURN));
    ASSERT_OK(device_event_mark(done, &failure));
    ASSERT_OK(device_follow(second, done, &failure));
    ASSERT_OK(device_copy(second, at(result, 0), at(value, 0), 4, &failure));
    ASSERT_OK(device_wait(second, &failure));
    uint32_t found = *(uint32_t *)levada_buffer_data(result);
    expected = churned(expected, LONG_CHURN);
    assert_int_equal(found, expected);
  }
  device_event_destroy(done);
  levada_buffer_destroy(value);
  levada_buffer_destroy(result);
  levada_program_destroy(program);
  device_close(second);
}

typedef struct errand {
  levada_kernel *kernel;
  levada_memory memory;
  levada_status status;
} errand;

static void *run_errand(void *context) {
  errand *job = context;
  job->status = churn(job->kernel, job->memory, 5);
  if (job->status == LEVADA_OK) job->status = device_wait(device, &failure);
  return NULL;
}

static void another_thread_may_take_over_a_queue(void **state) {
  (void)state;
  levada_program *program = new_program(device);
  levada_buffer *value = new_buffer(4, false);
  affine(program, at(value, 0), at(NULL, 0), 0, 9, 1);
  errand job = {kernel_of(program, "churn"), at(value, 0), LEVADA_FAILED};
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, run_errand, &job), 0);
  assert_int_equal(pthread_join(thread, NULL), 0);
  ASSERT_OK(job.status);
  assert_int_equal(word_at(at(value, 0)), churned(9, 5));
  levada_buffer_destroy(value);
  levada_program_destroy(program);
}

static void a_replay_keeps_each_launch_s_arguments(void **state) {
  (void)state;
  levada_program *program = new_program(device);
  levada_buffer *value = new_buffer(4, false), *result = new_buffer(4, reach);
  device_recording *recording = NULL;
  ASSERT_OK(device_record_begin(device, &failure));
  affine(program, at(value, 0), at(value, 0), 3, 1, 1);
  affine(program, at(value, 0), at(value, 0), 5, 2, 1);
  ASSERT_OK(device_copy(device, at(result, 0), at(value, 0), 4, &failure));
  affine(program, at(result, 0), at(result, 0), 1, 1000, 1);
  ASSERT_OK(device_record_end(device, &recording, &failure));
  assert_int_equal(word_at(at(value, 0)), 0);

  uint32_t expected = 0;
  for (int round = 0; round < 20; round++) {
    affine(program, at(value, 0), at(value, 0), 1, 11, 1);
    ASSERT_OK(device_replay(recording, &failure));
    expected = 5 * (3 * (expected + 11) + 1) + 2;
  }
  assert_int_equal(word_at(at(result, 0)), expected + 1000);
  device_recording_destroy(recording);
  levada_buffer_destroy(value);
  levada_buffer_destroy(result);
  levada_program_destroy(program);
}

static void bad_launches_are_refused(void **state) {
  (void)state;
  levada_program *program = new_program(device);
  levada_kernel *kernel = kernel_of(program, "churn"), *missing = NULL;
  levada_buffer *value = new_buffer(4, false);
  uint32_t steps = 1;
  uint64_t wide = 1;
  ASSERT_OK(levada_memory_write(at(value, 0), &steps, 4, &failure));
  levada_argument good[] = {{.memory = at(value, 0)}, VALUE(steps)}, bad[] = {good[0], VALUE(wide)};
  ASSERT_FAILS(levada_program_kernel(program, "chum", &missing, &failure), LEVADA_INVALID, "'chum'");
  ASSERT_FAILS(levada_kernel_launch(kernel, 1, 0, good, 2, &failure), LEVADA_INVALID, "0 threads");
  ASSERT_FAILS(levada_kernel_launch(kernel, 1, 1 << 20, good, 2, &failure), LEVADA_INVALID, "kernel churn");
  ASSERT_FAILS(levada_kernel_launch(kernel, (size_t)1 << 40, 1, good, 2, &failure), LEVADA_INVALID, "blocks");
  ASSERT_FAILS(levada_kernel_launch(kernel, 1, 1, good, 1, &failure), LEVADA_INVALID, "1 arguments");
  if (address.backend == DEVICE_CUDA) // PoCL does not know the size of a type that has a name of our own.
    ASSERT_FAILS(levada_kernel_launch(kernel, 1, 1, bad, 2, &failure), LEVADA_INVALID, "argument 1");
  ASSERT_FAILS(churn(kernel, at(value, 8), 1), LEVADA_INVALID, "offset 8");
  ASSERT_OK(levada_kernel_launch(kernel, 0, 1, good, 2, &failure));
  assert_int_equal(word_at(at(value, 0)), 1);
  levada_buffer_destroy(value);
  levada_program_destroy(program);
}

static void a_build_error_has_the_log(void **state) {
  (void)state;
  const char *sources[] = {"LEVADA_KERNEL void wrong() {\n", "  int x = never_declared;\n}", NULL};
  levada_program *program = NULL;
  ASSERT_FAILS(levada_program_create(device, sources, &program, &failure), LEVADA_DEVICE, "never_declared");
  bool ignores_line_marks =
      address.backend == DEVICE_OPENCL && (is_simulated() || strstr(device_describe(device)->name, "NVIDIA"));
  if (!ignores_line_marks && !strstr(failure.message, "program:2:") && !strstr(failure.message, "program(2)"))
    GIVE_UP("'%s' does not name line 2", failure.message);
  assert_null(program);
}

static void build_and_check(void) {
  levada_program *program = new_program(device);
  check_affine(program, 5, false, false);
  levada_program_destroy(program);
}

static ino_t inode_of(const char *path) {
  struct stat info;
  assert_int_equal(stat(path, &info), 0);
  return info.st_ino;
}

// An entry is written by renaming, so a new one has a new inode.
static void the_cache_is_used_and_mended(void **state) {
  (void)state;
  file_path folder = scratch_create(), entry = {""};
  file_path shelf = path_in(folder.text, address.backend == DEVICE_CUDA ? "levada/cuda" : "levada/opencl");
  char *old = variable_replace("XDG_CACHE_HOME", folder.text);
  build_and_check();
  assert_int_equal(folder_count(shelf.text, &entry), 1);
  ino_t stored = inode_of(entry.text);
  build_and_check();
  assert_int_equal(inode_of(entry.text), stored);

  FILE *stream = fopen(entry.text, "r+b");
  assert_non_null(stream);
  assert_int_equal(fseek(stream, 100, SEEK_SET), 0);
  fputs("damage", stream);
  assert_int_equal(fclose(stream), 0);
  build_and_check();
  assert_int_not_equal(inode_of(entry.text), stored);

  free(variable_replace("XDG_CACHE_HOME", entry.text)); // Not even root can make a folder inside a file.
  build_and_check();
  variable_restore("XDG_CACHE_HOME", old);
  scratch_remove(folder.text);
}

static void sources_are_dumped_on_request(void **state) {
  (void)state;
  file_path folder = scratch_create(), dumps = path_in(folder.text, "new"), entry = {""};
  char *old = variable_replace("LEVADA_DUMP_KERNELS", dumps.text), *source = NULL;
  levada_program_destroy(new_program(device));
  variable_restore("LEVADA_DUMP_KERNELS", old);
  assert_int_equal(folder_count(dumps.text, &entry), 1);
  size_t size = 0;
  ASSERT_OK(file_read(entry.text, 1 << 20, &source, &size, &failure));
  assert_int_equal(size, strlen(embedded_conformance_cl) + 1);
  assert_memory_equal(source, embedded_conformance_cl, size - 1);
  free(source);
  scratch_remove(folder.text);
}

// cmocka sets its own handlers for faults around each test, so those are checked outside of one.
static bool run_keeps_signal_handlers(const struct CMUnitTest *tests, size_t count, int *out_status) {
  static const int numbers[] = {SIGINT, SIGTERM, SIGSEGV, SIGFPE, SIGABRT, SIGUSR1};
  struct sigaction before[COUNT_OF(numbers)], after;
  for (size_t i = 0; i < COUNT_OF(numbers); i++) sigaction(numbers[i], NULL, &before[i]);
  *out_status = run_conformance(tests, count, true);
  for (size_t i = 0; i < COUNT_OF(numbers); i++)
    if (sigaction(numbers[i], NULL, &after) != 0 || after.sa_handler != before[i].sa_handler) {
      fprintf(stderr, "a driver replaced the handler of signal %d\n", numbers[i]);
      return false;
    }
  return true;
}

int main(void) {
  const struct CMUnitTest tests[] = {
      DEVICE_TEST(kernels_touch_only_their_range),
      DEVICE_TEST(a_block_shares_memory),
      DEVICE_TEST(arithmetic_matches_the_host),
      DEVICE_TEST(host_and_device_share_a_mapped_buffer),
      DEVICE_TEST(a_kernel_takes_host_memory_only_within_reach),
      DEVICE_TEST(a_queue_follows_another),
      DEVICE_TEST(another_thread_may_take_over_a_queue),
      DEVICE_TEST(a_replay_keeps_each_launch_s_arguments),
      DEVICE_TEST(bad_launches_are_refused),
      DEVICE_TEST(a_build_error_has_the_log),
      DEVICE_TEST(the_cache_is_used_and_mended),
      DEVICE_TEST(sources_are_dumped_on_request),
  };
  int status = 0;
  return run_keeps_signal_handlers(tests, COUNT_OF(tests), &status) ? status : 1;
}
