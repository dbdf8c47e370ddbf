#include "engine/run/cluster/letter.h"

#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "engine/base/sizes.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096, MOST_SPARES = 256 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static letter *spares;
static size_t spare_count;

// Mapped pages grow without a copy, cost nothing until they are written, and really go back to the system.
static bool reserve(letter *mail, size_t room_bytes) {
  if (mail->head && room_bytes <= mail->room_bytes) return true;
  size_t bytes = round_up(sizeof(letter_head) + size_max(room_bytes, 2 * mail->room_bytes), PAGE_BYTES);
  void *pages = mail->head ? mremap(mail->head, sizeof(letter_head) + mail->room_bytes, bytes, MREMAP_MAYMOVE)
                           : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return false;
  mail->head = pages;
  mail->room_bytes = bytes - sizeof(letter_head);
  return true;
}

// The smallest that fits, unless it is far too large: the next large letter would have to fault its pages in again.
static letter *take_spare(size_t room_bytes) {
  pthread_mutex_lock(&lock);
  letter **best = NULL;
  for (letter **at = &spares; *at; at = &(*at)->next)
    if ((*at)->room_bytes >= room_bytes && (*at)->room_bytes <= 4 * room_bytes + PAGE_BYTES &&
        (!best || (*at)->room_bytes < (*best)->room_bytes))
      best = at;
  letter *found = best ? *best : NULL;
  if (found) *best = found->next;
  spare_count -= found != NULL;
  pthread_mutex_unlock(&lock);
  return found;
}

letter *letter_create(letter_kind kind, uint64_t topic, size_t room_bytes) {
  letter *mail = take_spare(room_bytes);
  if (!mail) mail = calloc(1, sizeof *mail);
  if (!mail || !reserve(mail, room_bytes)) {
    free(mail);
    return NULL;
  }
  *mail = (letter){.room_bytes = mail->room_bytes, .head = mail->head};
  *mail->head = (letter_head){.topic = topic, .kind = kind};
  return mail;
}

void letter_destroy(letter *mail) {
  if (mail) munmap(mail->head, sizeof(letter_head) + mail->room_bytes);
  free(mail);
}

void letter_recycle(letter *mail) {
  if (!mail) return;
  pthread_mutex_lock(&lock);
  bool kept = mail->head->kind != LETTER_ACTOR && spare_count < MOST_SPARES;
  if (kept) {
    mail->next = spares;
    spares = mail;
    spare_count++;
  }
  pthread_mutex_unlock(&lock);
  if (!kept) letter_destroy(mail);
}

void letters_trim(void) {
  pthread_mutex_lock(&lock);
  for (letter *next = NULL; spares; spares = next) {
    next = spares->next;
    letter_destroy(spares);
  }
  spare_count = 0;
  pthread_mutex_unlock(&lock);
}

static void *extend_from(letter *mail, size_t start, size_t size_bytes) {
  mail->failed |= !reserve(mail, start + size_bytes);
  if (mail->failed) return NULL;
  mail->head->size_bytes = start + size_bytes;
  return (char *)(mail->head + 1) + start;
}

void *letter_extend(letter *mail, size_t size_bytes) {
  return mail ? extend_from(mail, round_up(mail->head->size_bytes, LETTER_ALIGNMENT), size_bytes) : NULL;
}

void letter_write(letter *mail, const void *data, size_t size_bytes) {
  void *place = letter_extend(mail, size_bytes);
  if (place && size_bytes) memcpy(place, data, size_bytes);
}

levada_status letter_continue(void *mail, const void *data, size_t size_bytes, levada_error *error) {
  void *place = extend_from(mail, ((letter *)mail)->head->size_bytes, size_bytes);
  if (!place) return fail_memory(error, "a message to another rank");
  if (size_bytes) memcpy(place, data, size_bytes);
  return LEVADA_OK;
}

void letter_write_text(letter *mail, const char *words) { letter_write(mail, words, strlen(words) + 1); }

// An empty key ends them.
void letter_write_settings(letter *mail, const levada_settings *settings) {
  const char *key = NULL, *value = NULL;
  for (size_t i = 0; settings_entry(settings, i, &key, &value); i++) {
    letter_write_text(mail, key);
    letter_write_text(mail, value);
  }
  letter_write_text(mail, "");
}

size_t letter_left(const letter *mail) {
  return mail->head->size_bytes - size_min(round_up(mail->read_bytes, LETTER_ALIGNMENT), mail->head->size_bytes);
}

void *letter_read(letter *mail, size_t size_bytes) {
  size_t start = round_up(mail->read_bytes, LETTER_ALIGNMENT);
  mail->failed |= size_bytes > letter_left(mail);
  if (mail->failed) return NULL;
  mail->read_bytes = start + size_bytes;
  return (char *)(mail->head + 1) + start;
}

const char *letter_read_text(letter *mail) {
  size_t left = letter_left(mail);
  const char *start = letter_read(mail, 0), *words = start ? letter_read(mail, strnlen(start, left) + 1) : NULL;
  return words ? words : "";
}

levada_status letter_read_settings(letter *mail, levada_settings **out_settings, levada_error *error) {
  TRY(levada_settings_create(out_settings, error));
  for (const char *key = letter_read_text(mail); *key; key = letter_read_text(mail))
    TRY(levada_settings_set(*out_settings, key, letter_read_text(mail), error));
  return LEVADA_OK;
}
