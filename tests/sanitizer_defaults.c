// Linked into every program of a sanitized build, so that it needs no variables set, however it is started.
// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers look for these names.
#define HOOK __attribute__((visibility("default"), no_sanitize("address", "thread", "undefined"))) const char *

// Tests ask for impossible amounts of memory, and NVIDIA's driver maps its own into the shadow gap. Following the
// thread-local memory of a library that was opened late, as PoCL is, can crash GCC 12's leak check.
HOOK __asan_default_options(void) {
  return "allocator_may_return_null=1:protect_shadow_gap=0:intercept_tls_get_addr=0";
}
HOOK __tsan_default_options(void) { return "allocator_may_return_null=1:halt_on_error=1"; }
HOOK __lsan_default_options(void) { return "print_suppressions=0"; }
HOOK __ubsan_default_options(void) { return "print_stacktrace=1"; }

HOOK __lsan_default_suppressions(void) {
  return "leak:libpocl\nleak:libLLVM\nleak:libclang-cpp\nleak:libcuda.so\nleak:libnvidia\nleak:libnvrtc\n"
         "leak:libmpi.so\nleak:libopen-pal\nleak:libopen-rte\nleak:libpmix\nleak:libevent\nleak:libhwloc\nleak:mca_\n";
}
// NOLINTEND(bugprone-reserved-identifier)
