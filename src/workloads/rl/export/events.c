#include "workloads/rl/export/events.h"

#include "engine/base/error.h"
#include "engine/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <events.pb-c.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char PREFIX[] = "events.out.tfevents.", SUFFIX[] = ".levada";

// One of a record's two checked parts, on its way into the file.
typedef struct section {
  ProtobufCBuffer buffer;
  rl_events *events;
  uint32_t crc; // CRC-32C.
} section;

static void section_append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes) {
  section *part = (section *)buffer;
  uint32_t crc = ~part->crc;
  for (size_t i = 0; i < size; i++) {
    crc ^= bytes[i];
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  part->crc = ~crc;
  rl_events *events = part->events;
  if (events->write_errno == 0 && fwrite(bytes, 1, size, events->stream) != size) events->write_errno = errno;
}

static void section_append_number(section *part, uint64_t number, size_t size) {
  uint8_t bytes[sizeof number];
  for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(number >> 8 * i);
  section_append(&part->buffer, size, bytes);
}

static void section_end(section *part) {
  section_append_number(part, (uint32_t)((part->crc >> 15 | part->crc << 17) + 0xa282ead8), sizeof part->crc);
}

// A record is the event's length and then the event, each followed by its masked checksum.
static void write_event(rl_events *events, Events__Event *event, uint64_t step) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  event->wall_time = (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
  event->step = (int64_t)step;
  section length = {{section_append}, events}, body = length;
  section_append_number(&length, events__event__get_packed_size(event), sizeof(uint64_t));
  section_end(&length);
  events__event__pack_to_buffer(event, &body.buffer);
  section_end(&body);
}

// Readers take files in the order of their names. The number is the time, unless that would not come last.
static uint64_t next_number(const char *folder) {
  uint64_t number = (uint64_t)time(NULL);
  DIR *listing = opendir(folder);
  if (!listing) return number; // Making the file will say what is wrong.
  for (struct dirent *entry; (entry = readdir(listing));) {
    if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0) continue;
    uint64_t taken = strtoull(entry->d_name + strlen(PREFIX), NULL, 10);
    if (taken >= number && taken < UINT64_MAX) number = taken + 1;
  }
  closedir(listing);
  return number;
}

levada_status rl_events_open(rl_events *events, const char *folder, uint64_t resumed_step, levada_error *error) {
  *events = (rl_events){0};
  char *path = NULL;
  if (asprintf(&path, "%s/%s%010" PRIu64 "%s", folder, PREFIX, next_number(folder), SUFFIX) < 0)
    return fail_memory(error, "the name of an event file");
  events->path = path;
  events->stream = fopen(path, "wbxe");
  if (!events->stream) events->write_errno = errno;

  Events__Event event = EVENTS__EVENT__INIT;
  event.content_case = EVENTS__EVENT__CONTENT_FILE_VERSION;
  event.file_version = "brain.Event:2";
  write_event(events, &event, 0);

  // A start drops the earlier events from its own step on. Every file has one, since a run's first is ignored.
  Events__Session session = EVENTS__SESSION__INIT;
  session.status = EVENTS__SESSION__STATUS__START;
  event.content_case = EVENTS__EVENT__CONTENT_SESSION;
  event.session = &session;
  write_event(events, &event, resumed_step > 0 ? resumed_step + 1 : 0);
  return rl_events_flush(events, NULL) == LEVADA_OK ? LEVADA_OK : rl_events_close(events, error);
}

void rl_events_add(rl_events *events, const char *tag, uint64_t step, double value) {
  Events__Scalar scalar = EVENTS__SCALAR__INIT, *scalars[] = {&scalar};
  scalar.tag = (char *)tag;
  scalar.kind_case = EVENTS__SCALAR__KIND_NUMBER;
  scalar.number = (float)value;
  Events__Summary summary = EVENTS__SUMMARY__INIT;
  summary.n_values = COUNT_OF(scalars);
  summary.values = scalars;
  Events__Event event = EVENTS__EVENT__INIT;
  event.content_case = EVENTS__EVENT__CONTENT_SUMMARY;
  event.summary = &summary;
  write_event(events, &event, step);
}

levada_status rl_events_flush(rl_events *events, levada_error *error) {
  if (events->write_errno == 0 && events->stream && fflush(events->stream) != 0) events->write_errno = errno;
  if (events->write_errno == 0) return LEVADA_OK;
  return levada_fail(error, LEVADA_IO, "cannot write %s: %s", events->path, strerror(events->write_errno));
}

levada_status rl_events_close(rl_events *events, levada_error *error) {
  if (events->stream && fclose(events->stream) != 0 && events->write_errno == 0) events->write_errno = errno;
  events->stream = NULL;
  levada_status status = rl_events_flush(events, error);
  free(events->path);
  *events = (rl_events){0};
  return status;
}

static bool is_other_events(const char *name, const void *kept) {
  return strncmp(name, PREFIX, strlen(PREFIX)) == 0 && strcmp(strrchr(name, '.'), SUFFIX) == 0 &&
         !(kept && strcmp(name, strrchr(kept, '/') + 1) == 0);
}

void rl_events_remove(const char *folder, const char *kept) { file_remove_matching(folder, is_other_events, kept); }
