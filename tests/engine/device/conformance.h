// The harness of the conformance suite, test_conformance_*.c, which runs every test on every device of the machine.
#ifndef LEVADA_TESTS_CONFORMANCE_H
#define LEVADA_TESTS_CONFORMANCE_H

#include "engine/base/support.h"
#include "engine/device/device.h"

// The device under test, opened anew for each test.
static levada_device *device;
static device_address address;
static device_reach reach;

static int open_device(void **state) {
  (void)state;
  ASSERT_OK(device_open(address, &device, &failure));
  return 0;
}

static int close_device(void **state) {
  (void)state;
  device_close(device);
  return 0;
}

#define DEVICE_TEST(name) cmocka_unit_test_setup_teardown(name, open_device, close_device)

// Oclgrind interprets each instruction and follows each byte, so it gets only the smaller sizes.
static inline bool is_simulated(void) { return strstr(device_describe(device)->name, "Oclgrind"); }

static inline levada_memory at(levada_buffer *buffer, size_t offset_bytes) {
  return (levada_memory){buffer, offset_bytes};
}

static inline levada_buffer *new_buffer(size_t size_bytes, bool mapped) {
  levada_buffer *buffer = NULL;
  ASSERT_OK((mapped ? device_mapped_create : levada_buffer_create)(device, size_bytes, &buffer, &failure));
  return buffer;
}

static inline void *new_array(size_t count, size_t size_bytes) {
  void *array = calloc(count + 1, size_bytes);
  if (!array) GIVE_UP("no room for %zu items", count);
  return array;
}

typedef struct device_list {
  device_address addresses[32];
  size_t count;
} device_list;

static void note_device(void *context, const char *id, const char *name, const char *kind, uint64_t memory_bytes) {
  (void)name, (void)kind, (void)memory_bytes;
  device_list *list = context;
  if (list->count < COUNT_OF(list->addresses)) ASSERT_OK(device_parse(id, &list->addresses[list->count++], &failure));
}

// Skips, with the cause, unless the back end has a device.
static inline void require_backend(device_backend backend) {
  levada_device *first = NULL;
  if (device_open((device_address){backend, 0}, &first, &failure) != LEVADA_OK) {
    print_message("%s\n", failure.message);
    skip();
  }
  assert_int_equal(device_describe(first)->address.backend, backend);
  device_close(first);
}

static void cuda_is_tested(void **state) {
  (void)state;
  require_backend(DEVICE_CUDA);
}

static void opencl_is_tested(void **state) {
  (void)state;
  require_backend(DEVICE_OPENCL);
}

static int run_on_device(const struct CMUnitTest *tests, size_t count, const char *remark) {
  open_device(NULL);
  reach = device_describe(device)->reach;
  printf("On %s, %s%s\n", device_describe(device)->id, device_describe(device)->name, remark);
  close_device(NULL);
  return _cmocka_run_group_tests("conformance", tests, count, NULL, NULL);
}

// Returns the exit status. An OpenCL device runs twice, so that PoCL also takes the paths of a discrete GPU.
static int run_conformance(const struct CMUnitTest *tests, size_t count, bool needs_kernels) {
  device_list list = {0};
  ASSERT_OK(levada_devices_list(note_device, &list, &failure));
  int failed = 0;
  for (size_t i = 0; i < list.count; i++) {
    address = list.addresses[i];
    if (address.backend == DEVICE_CPU && needs_kernels) continue;
    failed += run_on_device(tests, count, "");
    if (address.backend != DEVICE_OPENCL || !reach) continue;
    char *old = variable_replace("LEVADA_OPENCL_DISCRETE", "1");
    failed += run_on_device(tests, count, ", as a discrete device");
    variable_restore("LEVADA_OPENCL_DISCRETE", old);
  }
  const struct CMUnitTest backends[] = {cmocka_unit_test(cuda_is_tested), cmocka_unit_test(opencl_is_tested)};
  failed += cmocka_run_group_tests(backends, NULL, NULL);
  return failed > 0;
}

#endif
