// An item as a letter: its head, and then a record for each value that crosses the cut.
#ifndef LEVADA_RUN_CLUSTER_ITEM_H
#define LEVADA_RUN_CLUSTER_ITEM_H

#include "engine/base/sizes.h"
#include "engine/plan/cluster/spread.h"
#include "engine/run/cluster/letter.h"

typedef struct item_head {
  uint64_t number, sent_ns;
  uint8_t route[SPREAD_MAX_NODES];        // The rank that takes it in each leg.
  uint64_t times_ns[SPREAD_MAX_NODES][2]; // When each leg began and ended it, by that rank's clock.
} item_head;

typedef struct item_record {
  size_t value, size_bytes;
} item_record;

// The room that a value takes at most.
static inline size_t item_room(size_t size_bytes) { return LETTER_ALIGNMENT + round_up(size_bytes, LETTER_ALIGNMENT); }

static inline letter *item_create(letter_kind kind, uint64_t topic, const item_head *head, size_t room_bytes) {
  letter *mail = letter_create(kind, topic, item_room(sizeof *head) + room_bytes);
  letter_write(mail, head, sizeof *head);
  return mail;
}

// Of a chunk, only the used part travels.
static inline void item_write(letter *mail, size_t value, levada_token_kind kind, const void *data, size_t size_bytes) {
  if (kind == LEVADA_CHUNK)
    size_bytes =
        sizeof(levada_chunk) + size_min(((const levada_chunk *)data)->size_bytes, size_bytes - sizeof(levada_chunk));
  letter_write(mail, &(item_record){value, size_bytes}, sizeof(item_record));
  letter_write(mail, data, size_bytes);
}

// Starts to read it again. Null if it is no item.
static inline item_head *item_open(letter *mail) {
  mail->read_bytes = 0;
  return letter_read(mail, sizeof(item_head));
}

// Null if it has no such value.
static inline const void *item_find(letter *mail, size_t value, size_t *out_size_bytes) {
  for (item_open(mail); letter_left(mail);) {
    const item_record *record = letter_read(mail, sizeof *record);
    const void *data = record ? letter_read(mail, record->size_bytes) : NULL;
    if (!data) break;
    *out_size_bytes = record->size_bytes;
    if (record->value == value) return data;
  }
  return NULL;
}

#endif
