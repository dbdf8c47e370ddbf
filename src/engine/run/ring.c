#include "engine/run/ring.h"

#include "engine/base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// False leaves the cause in errno.
static bool map_twice(ring *fifo, int file) {
  size_t size_bytes = fifo->size_bytes;
  if (ftruncate(file, (off_t)size_bytes) != 0) return false;
  char *data = mmap(NULL, 2 * size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) return false;
  fifo->data = data;
  return mmap(data, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED &&
         mmap(data + size_bytes, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED;
}

levada_status ring_create(size_t token_bytes, size_t capacity, size_t readers, ring **out_ring, levada_error *error) {
  *out_ring = NULL;
  size_t header_bytes = sizeof(ring) + readers * sizeof(ring_end);
  ring *fifo = aligned_alloc(CACHE_LINE, header_bytes);
  if (!fifo) return fail_memory(error, "a ring");
  memset(fifo, 0, header_bytes);
  fifo->size_bytes = round_up(token_bytes * capacity, (size_t)sysconf(_SC_PAGESIZE));
  fifo->token_bytes = token_bytes;
  fifo->capacity = capacity;
  fifo->reader_count = readers;
  int file = memfd_create("levada-ring", MFD_CLOEXEC);
  bool mapped = file >= 0 && map_twice(fifo, file);
  int cause = errno;
  if (file >= 0) close(file);
  if (!mapped) {
    ring_destroy(fifo);
    return levada_fail(error, LEVADA_NO_MEMORY, "cannot map a ring of %zu tokens of %zu bytes: %s", capacity,
                       token_bytes, strerror(cause));
  }
  *out_ring = fifo;
  return LEVADA_OK;
}

void ring_destroy(ring *fifo) {
  if (fifo && fifo->data) munmap(fifo->data, 2 * fifo->size_bytes);
  free(fifo);
}

static void reopen(ring_end *end) {
  atomic_store(&end->position, 0);
  atomic_store(&end->closed, false);
  end->offset_bytes = 0;
}

void ring_reset(ring *fifo, size_t count) {
  for (size_t r = 0; r < fifo->reader_count; r++) reopen(&fifo->readers[r]);
  reopen(&fifo->writer);
  ring_advance(fifo, &fifo->writer, count);
}
