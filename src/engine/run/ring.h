// A lock-free FIFO with one writer and any number of readers, each of which sees every token. Its memory is mapped
// twice in a row, so a span never wraps. Nothing here waits. One thread at a time uses each end.
#ifndef LEVADA_RUN_RING_H
#define LEVADA_RUN_RING_H

#include "engine/base/sizes.h"
#include "engine/run/spin.h"

#include <levada/status.h>

typedef struct ring_end {
  _Alignas(CACHE_LINE) _Atomic uint64_t position; // Tokens moved so far.
  size_t offset_bytes;
  atomic_bool closed;
} ring_end;

typedef struct ring {
  char *data;
  size_t size_bytes, token_bytes, capacity, reader_count;
  ring_end writer;
  ring_end readers[];
} ring;

levada_status ring_create(size_t token_bytes, size_t capacity, size_t readers, ring **out_ring, levada_error *error);
void ring_destroy(ring *fifo);

// While no end is in use: opens every end, and has each reader find `count` tokens, which lie at `fifo->data`.
void ring_reset(ring *fifo, size_t count);

// The writer's room. A reader that has closed its end holds nothing back.
static inline size_t ring_room(const ring *fifo) {
  uint64_t written = atomic_load_explicit(&fifo->writer.position, memory_order_relaxed);
  size_t held = 0;
  for (const ring_end *end = fifo->readers; end < fifo->readers + fifo->reader_count; end++)
    if (!atomic_load_explicit(&end->closed, memory_order_acquire))
      held = size_max(held, written - atomic_load_explicit(&end->position, memory_order_acquire));
  return fifo->capacity - held;
}

// The tokens that wait for a reader, and whether they are the last.
static inline size_t ring_waiting(const ring *fifo, const ring_end *reader, bool *out_ended) {
  *out_ended = atomic_load_explicit(&fifo->writer.closed, memory_order_acquire);
  return atomic_load_explicit(&fifo->writer.position, memory_order_acquire) -
         atomic_load_explicit(&reader->position, memory_order_relaxed);
}

// Where an end reads or writes next.
static inline char *ring_at(const ring *fifo, const ring_end *end) { return fifo->data + end->offset_bytes; }

// Publishes tokens that were written, or frees tokens that were read. Returns the new ring_at.
static inline char *ring_advance(const ring *fifo, ring_end *end, size_t count) {
  size_t offset_bytes = end->offset_bytes + count * fifo->token_bytes;
  if (__builtin_expect(offset_bytes >= fifo->size_bytes, 0)) offset_bytes -= fifo->size_bytes;
  char *next = fifo->data + offset_bytes;
  end->offset_bytes = offset_bytes;
  uint64_t position = atomic_load_explicit(&end->position, memory_order_relaxed);
  atomic_store_explicit(&end->position, position + count, memory_order_release);
  return next;
}

static inline void ring_close(ring_end *end) { atomic_store_explicit(&end->closed, true, memory_order_release); }

#endif
