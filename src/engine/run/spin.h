// The two ways to wait: spinning, and sleeping on a word.
#ifndef LEVADA_RUN_SPIN_H
#define LEVADA_RUN_SPIN_H

#include "engine/base/clock.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CACHE_LINE 64

// Bridges the gaps within a burst of phases, and a short stretch of other actors.
#define SPIN_FOR_TILES_NS 1200000

// Starts as `{.limit_ns = ...}`.
typedef struct spin {
  uint64_t limit_ns, deadline_ns;
  unsigned turns;
} spin;

// Pauses for a moment. False once the time is up; the shortest waits never read the clock.
static inline bool spin_again(spin *state) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
  if (++state->turns % 32) return true;
  uint64_t now = clock_ns();
  if (!state->deadline_ns) state->deadline_ns = now + state->limit_ns;
  return now < state->deadline_ns;
}

// Sleeps if `*word` is still `seen`. May return early.
static inline void futex_sleep(atomic_uint *word, unsigned seen) {
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
}

static inline void futex_wake(atomic_uint *word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0); }

// As pthread_create, for a thread that leaves the program's signals to the program's own threads.
static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *context) {
  sigset_t blocked, previous;
  sigfillset(&blocked);
  const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  int cause = pthread_create(thread, NULL, run, context);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return cause;
}

#endif
