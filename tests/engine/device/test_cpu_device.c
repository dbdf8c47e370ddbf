// What only the CPU promises, and the names of devices.
#include "engine/base/support.h"
#include "engine/device/cpu/cgroup.h"
#include "engine/device/cpu/cpu.h"
#include "engine/device/device.h"

#include <dlfcn.h>
#include <float.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

static void names_are_parsed(void **state) {
  (void)state;
  device_address address;
  ASSERT_OK(device_parse("cpu", &address, &failure));
  assert_true(address.backend == DEVICE_CPU && address.index == 0);
  ASSERT_OK(device_parse("opencl:12", &address, &failure));
  assert_true(address.backend == DEVICE_OPENCL && address.index == 12);
  ASSERT_OK(device_parse("cuda", &address, &failure));
  assert_true(address.backend == DEVICE_CUDA && address.index == 0);
  static const char *const refused[] = {"", "gpu", "cpu:0", "cuda:", "cuda0", "cuda:-1", "cuda:1x", "cuda:99999999999"};
  for (size_t i = 0; i < COUNT_OF(refused); i++)
    ASSERT_FAILS(device_parse(refused[i], &address, &failure), LEVADA_INVALID, "expected cpu, cuda[:N] or opencl[:N]");
}

static void untouched_pages_are_not_resident(void **state) {
  (void)state;
  enum { SIZE = 256 << 20, STEP = 4 << 20 };
  levada_device *device = NULL;
  levada_buffer *buffer = NULL;
  ASSERT_OK(device_open((device_address){DEVICE_CPU, 0}, &device, &failure));
  ASSERT_OK(levada_buffer_create(device, SIZE, &buffer, &failure));
  char *data = levada_buffer_data(buffer);
  for (size_t offset = 0; offset < SIZE; offset += STEP) data[offset] = 1;
  static unsigned char pages[SIZE / 4096];
  assert_int_equal(mincore(data, SIZE, pages), 0);
  size_t resident = 0;
  for (size_t i = 0; i < sizeof pages; i++) resident += pages[i] & 1;
  assert_int_equal(resident, SIZE / STEP);
  levada_buffer_destroy(buffer);
  device_close(device);
}

static void the_cpu_loads_no_driver_and_runs_no_kernel(void **state) {
  (void)state;
  levada_device *device = NULL;
  levada_program *program = NULL;
  ASSERT_OK(device_open((device_address){DEVICE_CPU, 0}, &device, &failure));
  ASSERT_FAILS(levada_program_create(device, (const char *[]){NULL}, &program, &failure), LEVADA_DEVICE, "no kernels");
  device_close(device);
  assert_null(dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_NOLOAD));
  assert_null(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
}

static void a_missing_device_is_named(void **state) {
  (void)state;
  levada_device *device = NULL;
  ASSERT_FAILS(device_open((device_address){DEVICE_CUDA, 99}, &device, &failure), LEVADA_DEVICE, "no device cuda:99: ");
  ASSERT_FAILS(device_open((device_address){DEVICE_OPENCL, 99}, &device, &failure), LEVADA_DEVICE, "opencl:99: ");
  assert_null(device);
}

static void cores_follow_the_affinity_mask(void **state) {
  (void)state;
  cpu_set_t usual, one;
  assert_int_equal(sched_getaffinity(0, sizeof usual, &usual), 0);
  assert_in_range(cpu_cores(), 1, CPU_COUNT(&usual));
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  assert_int_equal(cpu_cores(), 1);
  assert_int_equal(sched_setaffinity(0, sizeof usual, &usual), 0);
  assert_in_range(cpu_memory_bytes(), 1 << 20, (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE));
}

// `files` has pairs of a path under the mount and its content.
static void check_limits(const char *membership, const char *const *files, uint64_t cores, uint64_t memory_bytes) {
  file_path mount = scratch_create(), self = path_in(mount.text, "self");
  if (membership) ASSERT_OK(file_write(self.text, membership, strlen(membership), &failure));
  for (; *files; files += 2) {
    file_path path = path_in(mount.text, files[0]), parent = path;
    *strrchr(parent.text, '/') = '\0';
    ASSERT_OK(file_make_folders(parent.text, &failure));
    ASSERT_OK(file_write(path.text, files[1], strlen(files[1]), &failure));
  }
  cgroup_limits limits = cgroup_read(self.text, mount.text);
  assert_int_equal(limits.cores, cores);
  assert_int_equal(limits.memory_bytes, memory_bytes);
  scratch_remove(mount.text);
}
#define FILES(...) ((const char *[]){__VA_ARGS__, NULL})

static void version_2_limits_include_ancestors(void **state) {
  (void)state;
  check_limits("0::/\n", FILES("cpu.max", "250000 100000\n", "memory.max", "4096\n"), 2, 4096);
  check_limits("0::/\n", FILES("cpu.max", "10000 100000\n", "memory.max", "max\n"), 1, UINT64_MAX);
  check_limits("0::/a/b:c\n",
               FILES("a/b:c/cpu.max", "max 100000\n", "a/cpu.max", "300000 100000\n", "a/b:c/memory.max", "100\n",
                     "a/memory.max", "200\n", "other/memory.max", "1\n"),
               3, 100);
}

static void version_1_limits_are_found_by_controller(void **state) {
  (void)state;
  const char *membership = "5:cpuset:/job\n4:cpu,cpuacct:/job\n3:memory:/docker/unseen\n1:name=systemd:/\n0::/\n";
  check_limits(membership,
               FILES("cpu,cpuacct/job/cpu.cfs_quota_us", "200000\n", "cpu,cpuacct/job/cpu.cfs_period_us", "50000\n",
                     "cpu,cpuacct/cpu.cfs_quota_us", "-1\n", "cpu,cpuacct/cpu.cfs_period_us", "100000\n",
                     "cpuset/cpu.cfs_quota_us", "1\n", "cpuset/cpu.cfs_period_us", "1\n",
                     "memory/memory.limit_in_bytes", "8192\n"),
               4, 8192);
}

static void nonsense_sets_no_limit(void **state) {
  (void)state;
  check_limits(NULL, FILES("cpu.max", "1 1\n"), UINT64_MAX, UINT64_MAX);
  check_limits("nonsense\n\n:\n", FILES("cpu.max", "1 1\n"), UINT64_MAX, UINT64_MAX);
  check_limits("0::/", FILES("cpu.max", "5 0", "memory.max", ""), UINT64_MAX, UINT64_MAX);
}

static void the_instruction_set_can_be_capped(void **state) {
  (void)state;
  cpu_isa best, capped;
  char *old = variable_replace("LEVADA_ISA", NULL);
  ASSERT_OK(cpu_isa_choose(&best, &failure));
  for (cpu_isa cap = ISA_SCALAR; cap <= ISA_NEON; cap++) {
    setenv("LEVADA_ISA", cpu_isa_name(cap), 1);
    ASSERT_OK(cpu_isa_choose(&capped, &failure));
    assert_true(capped <= cap && capped <= best && (cap != best || capped == best));
  }
  setenv("LEVADA_ISA", "sse9", 1);
  ASSERT_FAILS(cpu_isa_choose(&capped, &failure), LEVADA_INVALID, "'sse9'");
  variable_restore("LEVADA_ISA", old);
}

static void denormals_are_flushed_until_restored(void **state) {
  (void)state;
  volatile float smallest = FLT_MIN;
  uint64_t mode = cpu_flush_denormals();
  volatile float flushed = smallest / 4;
  cpu_restore_denormals(mode);
  volatile float kept = smallest / 4;
  assert_true(flushed == 0 && kept > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(names_are_parsed),
      cmocka_unit_test(untouched_pages_are_not_resident),
      cmocka_unit_test(the_cpu_loads_no_driver_and_runs_no_kernel), // Before the test that loads them.
      cmocka_unit_test(a_missing_device_is_named),
      cmocka_unit_test(cores_follow_the_affinity_mask),
      cmocka_unit_test(version_2_limits_include_ancestors),
      cmocka_unit_test(version_1_limits_are_found_by_controller),
      cmocka_unit_test(nonsense_sets_no_limit),
      cmocka_unit_test(the_instruction_set_can_be_capped),
      cmocka_unit_test(denormals_are_flushed_until_restored),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
