#include "workloads/graphs/native.h"

#include "engine/base/cache.h"
#include "engine/base/error.h"
#include "engine/base/file.h"
#include "engine/device/cpu/cpu.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_OUTPUT_BYTES = 64 << 20, MOST_WORDS = 24 };

typedef struct workshop {
  char folder[PATH_MAX - 16], source[PATH_MAX], library[PATH_MAX], log[PATH_MAX];
} workshop;

// All but the files. A product is not fused with a sum, so every instruction set gives the same bits.
static levada_status choose_words(const char **words, size_t *out_count, levada_error *error) {
  static const char *const flags[] = {"-std=gnu11",
                                      "-O3",
                                      "-shared",
                                      "-fPIC",
                                      "-ffp-contract=off",
                                      "-fno-math-errno",
                                      "-fno-trapping-math",
                                      "-fno-strict-aliasing",
                                      "-Werror=implicit-function-declaration",
                                      "-Werror=incompatible-pointer-types",
                                      "-Wfatal-errors"};
  cpu_isa isa = ISA_SCALAR;
  TRY(cpu_isa_choose(&isa, error));
  const char *chosen = getenv("LEVADA_CC");
  size_t count = 0;
  words[count++] = chosen && *chosen ? chosen : "cc";
  for (size_t i = 0; i < COUNT_OF(flags); i++) words[count++] = flags[i];
  if (isa == ISA_AVX2 || isa == ISA_AVX512) {
    words[count++] = "-mavx2";
    words[count++] = "-mfma";
  }
  *out_count = count;
  return LEVADA_OK;
}

// Gives errno's value for a program that could not be started.
static int run(const char *const *words, const char *log, int *out_status) {
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  int cause = posix_spawn_file_actions_init(&files);
  if (cause) return cause;
  sigset_t none; // The engine's threads block signals, and Ctrl-C must reach the compiler.
  sigemptyset(&none);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  cause = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!cause) cause = posix_spawn_file_actions_addopen(&files, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600);
  if (!cause) cause = posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  if (!cause) cause = posix_spawnp(&child, words[0], &files, &attributes, (char *const *)words, environ);
  // Where SIGCHLD is ignored the status is lost, and the library's presence must tell.
  while (!cause && waitpid(child, out_status, 0) < 0 && errno == EINTR) continue;
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return cause;
}

static levada_status refuse_with_log(const char *compiler, const char *path, levada_error *error) {
  char *log = NULL;
  size_t size_bytes = 0;
  TRY(file_read(path, MOST_OUTPUT_BYTES, &log, &size_bytes, error));
  while (size_bytes && log[size_bytes - 1] == '\n') log[--size_bytes] = '\0';
  levada_fail(error, LEVADA_INVALID, "%s cannot compile the kernel:\n%s", compiler, log);
  free(log);
  return LEVADA_INVALID;
}

static levada_status compile_in(const workshop *shop, const char *source, const char **words, size_t count,
                                char **out_data, size_t *out_size, levada_error *error) {
  TRY(file_write(shop->source, source, strlen(source), error));
  const char *const rest[] = {shop->source, "-o", shop->library, "-lm", NULL};
  for (size_t i = 0; i < COUNT_OF(rest); i++) words[count + i] = rest[i];
  int status = 0, cause = run(words, shop->log, &status);
  if (cause)
    return levada_fail(error, LEVADA_DEVICE,
                       "cannot start %.300s (%s), which compiles a kernel for the CPU: install a C compiler, name one "
                       "in LEVADA_CC, or choose a GPU with --device",
                       words[0], strerror(cause));
  if (WIFSIGNALED(status))
    return levada_fail(error, WTERMSIG(status) == SIGINT ? LEVADA_INTERRUPTED : LEVADA_FAILED, "%.300s was stopped: %s",
                       words[0], strsignal(WTERMSIG(status)));
  if (status != 0 || access(shop->library, F_OK) != 0) return refuse_with_log(words[0], shop->log, error);
  return file_read(shop->library, MOST_OUTPUT_BYTES, out_data, out_size, error);
}

static levada_status compile(const char *source, const char **words, size_t count, char **out_data, size_t *out_size,
                             levada_error *error) {
  workshop shop;
  const char *parent = getenv("TMPDIR");
  if (!parent || *parent != '/') parent = "/tmp";
  snprintf(shop.folder, sizeof shop.folder, "%s/levada-XXXXXX", parent);
  if (!mkdtemp(shop.folder))
    return levada_fail(error, LEVADA_IO, "cannot make a folder in %s for the compiler: %s", parent, strerror(errno));
  snprintf(shop.source, sizeof shop.source, "%s/kernel.c", shop.folder);
  snprintf(shop.library, sizeof shop.library, "%s/kernel.so", shop.folder);
  snprintf(shop.log, sizeof shop.log, "%s/log", shop.folder);
  levada_status status = compile_in(&shop, source, words, count, out_data, out_size, error);
  unlink(shop.source);
  unlink(shop.library);
  unlink(shop.log);
  rmdir(shop.folder);
  return status;
}

// The caller frees the shared object's bytes.
static levada_status obtain(const char *source, char **out_data, size_t *out_size, levada_error *error) {
  struct utsname system = {0};
  uname(&system);
  const char *parts[MOST_WORDS] = {source, system.machine}, **words = parts + 2;
  size_t count = 0;
  TRY(choose_words(words, &count, error));
  cache_key key = cache_key_of("cpu", parts);
  if (cache_load(key, out_data, out_size)) return LEVADA_OK;
  TRY(compile(source, words, count, out_data, out_size, error));
  cache_store(key, *out_data, *out_size);
  return LEVADA_OK;
}

levada_status native_check(const char *source, levada_error *error) {
  char *data = NULL;
  size_t size_bytes = 0;
  TRY(obtain(source, &data, &size_bytes, error));
  free(data);
  return LEVADA_OK;
}

// The loader knows a library by its path, so the file keeps its number for as long as the library is loaded.
static levada_status open_library(native_code *self, const char *data, size_t size_bytes, levada_error *error) {
  int file = memfd_create("levada-kernel", MFD_CLOEXEC);
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", file);
  bool written = file >= 0 && write(file, data, size_bytes) == (ssize_t)size_bytes;
  *self = (native_code){written ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL, .file = file};
  if (self->library) return LEVADA_OK;
  levada_fail(error, LEVADA_DEVICE, "cannot load the compiled kernel: %s", written ? dlerror() : strerror(errno));
  if (file >= 0) close(file);
  return LEVADA_DEVICE;
}

levada_status native_load(native_code *self, const char *source, const char *name, levada_error *error) {
  char *data = NULL;
  size_t size_bytes = 0;
  TRY(obtain(source, &data, &size_bytes, error));
  levada_status status = open_library(self, data, size_bytes, error);
  free(data);
  TRY(status);
  self->function = dlsym(self->library, name);
  if (self->function) return LEVADA_OK;
  native_unload(self);
  return levada_fail(error, LEVADA_DEVICE, "the compiled kernel has no function %s", name);
}

void native_unload(native_code *self) {
  if (!self->library) return;
  dlclose(self->library);
  close(self->file);
  *self = (native_code){0};
}
