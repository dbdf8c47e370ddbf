#include "workloads/convert/genome/twobit_file.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"

#include <inttypes.h>
#include <string.h>

// A jump reads less ahead than going on does, in case the records lie out of order.
enum { JUMP_BYTES = 1024, WORD_BYTES = 4 };

static bool shows(const twobit_window *window, uint64_t offset, size_t size_bytes) {
  return offset >= window->offset && size_bytes <= window->size_bytes &&
         offset - window->offset <= window->size_bytes - size_bytes;
}

static levada_status move_window(twobit_file *self, twobit_window *window, uint64_t offset, size_t size_bytes,
                                 const char *what, levada_error *error) {
  uint64_t file_bytes = input_size(self->input), left = offset < file_bytes ? file_bytes - offset : 0;
  size_t ahead = offset - window->offset <= window->size_bytes ? TWOBIT_WINDOW_BYTES : JUMP_BYTES;
  window->offset = offset;
  window->size_bytes = size_max(size_bytes, size_min(left, ahead));
  return input_read_at(self->input, window->data, window->size_bytes, offset, what, error);
}

// Reads through the window on the records if that shows the bytes, as it does all of a small record, or else `own`.
static inline levada_status read_at(twobit_file *self, twobit_window *own, void *to, size_t size_bytes, uint64_t offset,
                                    const char *what, levada_error *error) {
  twobit_window *window = shows(&self->body, offset, size_bytes) ? &self->body : own;
  if (!shows(window, offset, size_bytes)) TRY(move_window(self, window, offset, size_bytes, what, error));
  memcpy(to, window->data + (offset - window->offset), size_bytes);
  return LEVADA_OK;
}

static inline levada_status read_word(twobit_file *self, twobit_window *own, uint64_t offset, const char *what,
                                      uint32_t *out_word, levada_error *error) {
  TRY(read_at(self, own, out_word, WORD_BYTES, offset, what, error));
  if (self->swapped) *out_word = __builtin_bswap32(*out_word);
  return LEVADA_OK;
}

bool twobit_has_signature(const uint8_t *start, size_t size_bytes) {
  uint32_t word = 0;
  memcpy(&word, start, size_min(size_bytes, sizeof word));
  return word == TWOBIT_SIGNATURE || __builtin_bswap32(word) == TWOBIT_SIGNATURE;
}

levada_status twobit_open(twobit_file *self, input *source, levada_error *error) {
  const char *name = input_name(source);
  int descriptor;
  self->input = source;
  TRY(input_file(source, &descriptor, error));
  uint8_t signature[WORD_BYTES];
  TRY(read_at(self, &self->index, signature, sizeof signature, 0, "the header", error));
  if (!twobit_has_signature(signature, sizeof signature))
    return levada_fail(error, LEVADA_INVALID,
                       "%s, byte 0: found \"%s\" where 2bit has its signature; check that it is a 2bit file", name,
                       flow_quote(signature, sizeof signature).text);
  self->swapped = signature[0] != (TWOBIT_SIGNATURE & 0xFF);

  uint32_t version, reserved;
  TRY(read_word(self, &self->index, 4, "the header", &version, error));
  TRY(read_word(self, &self->index, 8, "the header", &self->records, error));
  TRY(read_word(self, &self->index, 12, "the header", &reserved, error));
  if (version > 1)
    return levada_fail(error, LEVADA_INVALID,
                       "%s, byte 4: found version %" PRIu32 " of 2bit, and only versions 0 and 1 can be read", name,
                       version);
  self->offset_bytes = version ? 8 : 4;
  self->entry_at = TWOBIT_HEADER_BYTES;
  if (self->records > (input_size(source) - TWOBIT_HEADER_BYTES) / (2 + self->offset_bytes))
    return levada_fail(error, LEVADA_INVALID,
                       "%s, byte 8: the header claims %" PRIu32 " records, but the file ends at byte %" PRIu64
                       "; it is cut off or damaged",
                       name, self->records, input_size(source));
  return LEVADA_OK;
}

static excerpt name_of(const twobit_file *self) { return flow_quote(self->name, self->name_bytes); }

static levada_status take_entry(twobit_file *self, uint64_t *out_offset, levada_error *error) {
  const uint64_t at = self->entry_at;
  uint64_t offset = 0;
  TRY(read_at(self, &self->index, &self->name_bytes, 1, at, "the index", error));
  TRY(read_at(self, &self->index, self->name, self->name_bytes, at + 1, "the index", error));
  TRY(read_at(self, &self->index, &offset, self->offset_bytes, at + 1 + self->name_bytes, "the index", error));
  *out_offset = self->swapped ? __builtin_bswap64(offset) >> (64 - 8 * self->offset_bytes) : offset;
  self->entry_at += 1 + self->name_bytes + self->offset_bytes;
  self->taken++;

  bool usable = self->name_bytes > 0;
  for (size_t i = 0; i < self->name_bytes; i++)
    usable &= self->name[i] && self->name[i] != '\n' && self->name[i] != '\r';
  if (!usable)
    return levada_fail(error, LEVADA_INVALID,
                       "%s, byte %" PRIu64 ": the name \"%s\" cannot stand in a FASTA header; the file is damaged",
                       input_name(self->input), at, name_of(self).text);
  uint64_t least_index_end = self->entry_at + (self->records - self->taken) * (2 + self->offset_bytes);
  if (*out_offset < least_index_end || *out_offset > input_size(self->input))
    return levada_fail(error, LEVADA_INVALID,
                       "%s, byte %" PRIu64 ": the index puts \"%s\" at byte %" PRIu64 ", %s; the file is cut off or "
                       "damaged",
                       input_name(self->input), at, name_of(self).text, *out_offset,
                       *out_offset < least_index_end ? "before its own end" : "past the end");
  return LEVADA_OK;
}

// Refuses a count, found at `at`, of things that would reach the byte `end`.
static levada_status check_claim(const twobit_file *self, uint64_t at, uint32_t count, const char *things, uint64_t end,
                                 levada_error *error) {
  if (end <= input_size(self->input)) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "%s, byte %" PRIu64 ": \"%s\" claims %" PRIu32 " %s, but the file ends at byte %" PRIu64
                     "; it is cut off or damaged",
                     input_name(self->input), at, name_of(self).text, count, things, input_size(self->input));
}

static const char *const run_names[RUN_KINDS] = {"runs of N", "runs of lower case"};

levada_status twobit_take_record(twobit_file *self, levada_error *error) {
  uint64_t start;
  TRY(take_entry(self, &start, error));
  TRY(read_word(self, &self->body, start, "a record", &self->bases, error));
  uint64_t at = start + WORD_BYTES;
  for (int kind = 0; kind < RUN_KINDS; kind++) {
    twobit_runs *runs = &self->runs[kind];
    TRY(read_word(self, &self->body, at, "a record", &runs->count, error));
    runs->starts_at = at + WORD_BYTES;
    runs->taken = runs->start = runs->end = 0;
    uint64_t end = runs->starts_at + (uint64_t)runs->count * 2 * WORD_BYTES;
    TRY(check_claim(self, at, runs->count, run_names[kind], end, error));
    at = end;
  }
  self->packed_at = at + WORD_BYTES;
  return check_claim(self, start, self->bases, "bases", self->packed_at + divide_up(self->bases, 4), error);
}

// Runs may be empty, touch or overlap, but those that are not empty must start in order.
static levada_status take_run(twobit_file *self, int kind, levada_error *error) {
  twobit_runs *runs = &self->runs[kind];
  uint64_t at = runs->starts_at + (uint64_t)runs->taken++ * WORD_BYTES;
  uint32_t start, size;
  TRY(read_word(self, &runs->starts, at, "a record", &start, error));
  TRY(read_word(self, &runs->sizes, at + (uint64_t)runs->count * WORD_BYTES, "a record", &size, error));
  if (!size) return LEVADA_OK;
  bool outside = (uint64_t)start + size > self->bases;
  if (outside || start < runs->start)
    return levada_fail(error, LEVADA_INVALID,
                       "%s, byte %" PRIu64 ": among the %s of \"%s\", that of %" PRIu32 " bases from %" PRIu32
                       " %s; the file is damaged",
                       input_name(self->input), at, run_names[kind], name_of(self).text, size, start,
                       outside ? "passes the record's end" : "is out of order");
  runs->start = start;
  runs->end = start + size;
  return LEVADA_OK;
}

levada_status twobit_take_bases(twobit_file *self, uint32_t first, uint32_t count, planes to, size_t place,
                                levada_error *error) {
  const size_t end = (size_t)first + count, size = divide_up(count, 4);
  if (size > JUMP_BYTES)
    TRY(input_read_at(self->input, to.packed + place / 4, size, self->packed_at + first / 4, "a record", error));
  else
    TRY(read_at(self, &self->body, to.packed + place / 4, size, self->packed_at + first / 4, "a record", error));

  for (int kind = 0; kind < RUN_KINDS; kind++) {
    const twobit_runs *runs = &self->runs[kind];
    // No base is flagged twice, however the runs overlap.
    for (size_t done = first;;) {
      size_t from = size_max(runs->start, done), stop = size_min(runs->end, end);
      if (from < stop) {
        flags_set(to.flags[kind], place + from - first, place + stop - first);
        done = stop;
      }
      if (runs->end > end || runs->taken == runs->count) break;
      TRY(take_run(self, kind, error));
    }
  }
  return LEVADA_OK;
}
