// A message between ranks. They run the same build, so plain structs travel as they are.
#ifndef LEVADA_RUN_CLUSTER_LETTER_H
#define LEVADA_RUN_CLUSTER_LETTER_H

#include <levada/settings.h>

enum { LETTER_ALIGNMENT = 64 };

typedef enum letter_kind {
  // For the post itself.
  LETTER_BEAT,
  LETTER_HALT, // The sender was asked to stop.
  // For a rank's server.
  LETTER_DISMISS,
  LETTER_PING,
  LETTER_INQUIRY,
  LETTER_LEG,
  LETTER_ACTOR,
  LETTER_ITEM,
  LETTER_OUTPOST,
  LETTER_DROP,
  // For whoever waits for them.
  LETTER_HELLO,
  LETTER_HALO,
  LETTER_RESULT,
  LETTER_REPLY,
  LETTER_DROPPED,
  LETTER_FAILURE, // Holds a levada_error.
} letter_kind;

static inline uint32_t letter_bit(letter_kind kind) { return (uint32_t)1 << kind; }

typedef struct letter_head {
  _Alignas(LETTER_ALIGNMENT) uint64_t size_bytes;
  uint64_t topic; // What it is about, such as a leg. Never used twice.
  letter_kind kind;
} letter_head;

typedef struct letter {
  struct letter *next;
  size_t peer; // Whom it is from, or for.
  size_t room_bytes, read_bytes;
  uint64_t due_ns, posted_ns;
  void *request;
  bool failed;       // Memory ran out while it was written, or it ended while it was read.
  letter_head *head; // Its data follows.
} letter;

// These may be called from any thread. A letter that is recycled keeps its memory for the next.
letter *letter_create(letter_kind kind, uint64_t topic, size_t room_bytes); // Null when memory runs out.
void letter_recycle(letter *mail);
void letter_destroy(letter *mail);
void letters_trim(void);

// Each appended part is aligned, and is read back in order. A null letter takes nothing. `letter_extend` and
// `letter_read` return null on a failure; the result of the first lasts until the letter next grows.
void *letter_extend(letter *mail, size_t size_bytes);
void letter_write(letter *mail, const void *data, size_t size_bytes);
void letter_write_text(letter *mail, const char *words);
void letter_write_settings(letter *mail, const levada_settings *settings);
void *letter_read(letter *mail, size_t size_bytes);
const char *letter_read_text(letter *mail); // "" on a failure.
levada_status letter_read_settings(letter *mail, levada_settings **out_settings, levada_error *error);

// Adds bytes to the last part. It is a travel_put.
levada_status letter_continue(void *mail, const void *data, size_t size_bytes, levada_error *error);

// The bytes that are yet to be read.
size_t letter_left(const letter *mail);

#endif
