// Loading the OpenCL library, finding its devices and explaining its failures.
#include "engine/base/sizes.h"
#include "engine/device/library.h"
#include "engine/device/opencl/opencl.h"
#include "engine/device/signals.h"

#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_PLATFORMS = 16, MAX_UNITS = 64 };

opencl_api opencl;

static opencl_unit units[MAX_UNITS];
static unsigned unit_count;
static levada_error outcome;

static void add_units(cl_platform_id platform) {
  cl_device_id ids[MAX_UNITS];
  cl_uint count = 0;
  if (opencl.GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_UNITS, ids, &count) != CL_SUCCESS) return;
  for (cl_uint i = 0; i < count && unit_count < MAX_UNITS; i++) units[unit_count++] = (opencl_unit){.id = ids[i]};
}

static levada_status discover(levada_error *error) {
  static const library_symbol symbols[] = {
#define X(name) {"cl" #name, offsetof(opencl_api, name)},
      OPENCL_FUNCTIONS(X)
#undef X
  };
  void *handle = NULL;
  TRY(library_open("the OpenCL loader", (const char *[]){"libOpenCL.so.1", NULL}, symbols, COUNT_OF(symbols), &opencl,
                   &handle, error));
  cl_platform_id platforms[MAX_PLATFORMS];
  cl_uint count = 0;
  if (opencl.GetPlatformIDs(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS || count == 0)
    return levada_fail(error, LEVADA_DEVICE, "no OpenCL driver is installed");
  for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) add_units(platforms[i]);
  return LEVADA_OK;
}

// Listing PoCL's device touches some 50 MiB of LLVM and Clang, which most jobs never use. Pages that cannot be written
// are the file's own, and are read again if they are needed.
static int shed_compiler(struct dl_phdr_info *library, size_t size, void *context) {
  (void)size, (void)context;
  if (!strstr(library->dlpi_name, "/libLLVM") && !strstr(library->dlpi_name, "/libclang-cpp")) return 0;
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++) {
    uintptr_t start = library->dlpi_addr + part->p_vaddr, begin = round_up(start, page),
              end = (start + part->p_filesz) / page * page;
    if (part->p_type == PT_LOAD && !(part->p_flags & PF_W) && begin < end)
      madvise((void *)begin, end - begin, MADV_DONTNEED);
  }
  return 0;
}

static void load(void) {
  signals_save();
  discover(&outcome);
  signals_restore();
  dl_iterate_phdr(shed_compiler, NULL);
}

levada_status opencl_count(unsigned *out_count, levada_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  *out_count = unit_count;
  return library_outcome(&outcome, error);
}

opencl_unit *opencl_unit_at(unsigned index) { return &units[index]; }

bool opencl_has_extension(cl_device_id id, const char *name) {
  char names[8192] = "";
  opencl.GetDeviceInfo(id, CL_DEVICE_EXTENSIONS, sizeof names - 1, names, NULL);
  return strstr(names, name) != NULL;
}

static void find_extensions(opencl_unit *unit, cl_platform_id platform) {
  if (!opencl_has_extension(unit->id, "cl_nv_create_buffer")) return;
  void *address = opencl.GetExtensionFunctionAddressForPlatform(platform, "clCreateBufferNV");
  memcpy(&unit->create_buffer_nv, &address, sizeof address);
}

static cl_int create_context(opencl_unit *unit) {
  cl_platform_id platform = NULL;
  cl_int code = opencl.GetDeviceInfo(unit->id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
  if (code != CL_SUCCESS) return code;
  find_extensions(unit, platform);
  cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
  signals_save();
  unit->context = opencl.CreateContext(properties, 1, &unit->id, NULL, NULL, &code);
  signals_restore();
  return code;
}

levada_status opencl_unit_open(unsigned index, opencl_unit **out_unit, levada_error *error) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  *out_unit = &units[index];
  pthread_mutex_lock(&lock);
  cl_int code = units[index].context ? CL_SUCCESS : create_context(&units[index]);
  pthread_mutex_unlock(&lock);
  return opencl_check(code, "clCreateContext", error);
}

void opencl_device_text(cl_device_id id, cl_device_info what, char *out_text, size_t capacity) {
  char whole[1024] = "";
  opencl.GetDeviceInfo(id, what, sizeof whole - 1, whole, NULL);
  snprintf(out_text, capacity, "%.*s", (int)capacity - 1, whole);
}

levada_status opencl_failure(cl_int code, const char *call, levada_error *error) {
  static const struct {
    cl_int code;
    levada_status status;
    const char *meaning;
  } known[] = {
      {CL_DEVICE_NOT_AVAILABLE, LEVADA_DEVICE, "the device is not available"},
      {CL_COMPILER_NOT_AVAILABLE, LEVADA_DEVICE, "the driver has no compiler"},
      {CL_MEM_OBJECT_ALLOCATION_FAILURE, LEVADA_NO_MEMORY, "the device is out of memory"},
      {CL_OUT_OF_HOST_MEMORY, LEVADA_NO_MEMORY, "the host is out of memory"},
      {CL_INVALID_BUFFER_SIZE, LEVADA_NO_MEMORY, "the device allows no single buffer of that size"},
      {CL_OUT_OF_RESOURCES, LEVADA_DEVICE, "the device is out of resources, or a kernel faulted"},
      {CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, LEVADA_DEVICE, "earlier work failed"},
      {CL_INVALID_WORK_GROUP_SIZE, LEVADA_DEVICE, "the kernel cannot run with that many threads in a block"},
  };
  for (size_t i = 0; i < COUNT_OF(known); i++)
    if (known[i].code == code)
      return levada_fail(error, known[i].status, "%s failed: %s (OpenCL error %d)", call, known[i].meaning, code);
  return levada_fail(error, LEVADA_DEVICE, "%s failed with OpenCL error %d", call, code);
}
