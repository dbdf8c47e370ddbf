#include "workloads/convert/edges/store.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/cpu/cpu.h"
#include "engine/run/job.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum { SMALL_STEP_BYTES = 64 << 10, HUGE_PAGE_BYTES = 2 << 20 };

levada_status pages_reserve(pages *self, size_t size_bytes, levada_error *error) {
  if (size_bytes <= self->size_bytes) return LEVADA_OK;
  if (size_bytes > cpu_memory_bytes())
    return levada_fail(error, LEVADA_NO_MEMORY, "the graph needs over %zu MiB of memory, which is more than there is",
                       size_bytes >> 20);
  size_bytes = size_max(size_bytes, size_min(self->size_bytes + self->size_bytes / 4, cpu_memory_bytes()));
  size_bytes = round_up(size_bytes, size_bytes < HUGE_PAGE_BYTES ? SMALL_STEP_BYTES : HUGE_PAGE_BYTES);
  void *words = self->words ? mremap(self->words, self->size_bytes, size_bytes, MREMAP_MAYMOVE)
                            : mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (words == MAP_FAILED) return fail_memory(error, "the graph's edges");
  madvise(words, size_bytes, MADV_HUGEPAGE);
  *self = (pages){words, size_bytes};
  return LEVADA_OK;
}

void pages_release(pages *self) {
  if (self->words) munmap(self->words, self->size_bytes);
  *self = (pages){0};
}

// A tile is a lane that has its own scratch and takes items until none is left.
typedef struct spreading {
  levada_actor *actor;
  edge_task *task;
  void *context;
  size_t items, scratch_bytes;
  atomic_size_t next;
  atomic_flag failed;
  levada_error error;
} spreading;

static levada_status run_item(const spreading *self, size_t item, pages *scratch, levada_error *error) {
  if (job_actor_halting(self->actor)) return levada_fail(error, LEVADA_INTERRUPTED, "the run was interrupted");
  TRY(pages_reserve(scratch, self->scratch_bytes, error));
  return self->task(self->context, item, scratch->words, error);
}

static void run_lane(void *context, size_t lane) {
  (void)lane;
  spreading *self = context;
  pages scratch = {0};
  levada_error error;
  for (size_t item; (item = atomic_fetch_add(&self->next, 1)) < self->items;) {
    if (run_item(self, item, &scratch, &error) == LEVADA_OK) continue;
    atomic_store(&self->next, self->items);
    if (!atomic_flag_test_and_set(&self->failed)) self->error = error;
  }
  pages_release(&scratch);
}

levada_status edges_spread(levada_actor *actor, size_t items, size_t scratch_bytes, edge_task *task, void *context,
                           levada_error *error) {
  spreading self = {actor, task, context, items, scratch_bytes, 0, ATOMIC_FLAG_INIT, {LEVADA_OK}};
  levada_actor_parallel(actor, size_min(items, cpu_cores()), run_lane, &self);
  if (self.error.status != LEVADA_OK && error) *error = self.error;
  return self.error.status;
}
