#include "workloads/convert/genome/builder.h"

#include "engine/base/sizes.h"

#include <inttypes.h>

#define RECORD_HEAD_BYTES offsetof(builder_record, name)

// The words of flags that are searched for edges at a time.
enum { BATCH_WORDS = 64 };

void builder_init(builder *self, output *out, const builder_options *options) {
  const spool empty = {out, options->spool_bytes};
  *self = (builder){*options, out, empty, empty, {{empty, empty}, {empty, empty}}};
  self->bases.limit_bytes = options->held_bytes;
  repeats_init(&self->names, out, options->spool_bytes);
}

void builder_deinit(builder *self) {
  spool_deinit(&self->records);
  spool_deinit(&self->bases);
  for (int kind = 0; kind < RUN_KINDS; kind++) {
    spool_deinit(&self->runs[kind].starts);
    spool_deinit(&self->runs[kind].sizes);
  }
  repeats_deinit(&self->names);
}

static excerpt name_of(const builder_record *record) { return flow_quote(record->name, record->name_bytes); }

static void omit(builder_omission *omission, const builder_record *record) {
  if (!omission->count++) omission->first = *record;
}

// At each of these bases of the record, a run starts or the open one has ended.
static levada_status turn_runs(builder *self, int kind, const uint32_t *edges, size_t count, levada_error *error) {
  builder_runs *runs = &self->runs[kind];
  for (size_t i = 0; i < count; i++) {
    runs->open = !runs->open;
    if (runs->open) {
      runs->start = edges[i];
      continue;
    }
    uint32_t size = edges[i] - runs->start;
    self->record.runs[kind]++;
    TRY(spool_append(&runs->starts, &runs->start, sizeof runs->start, error));
    TRY(spool_append(&runs->sizes, &size, sizeof size, error));
  }
  return LEVADA_OK;
}

static levada_status end_record(builder *self, levada_error *error) {
  builder_record *record = &self->record;
  if (!record->bases) {
    if (record->name_bytes) omit(&self->empty, record);
    return LEVADA_OK;
  }
  for (int kind = 0; kind < RUN_KINDS; kind++)
    if (self->runs[kind].open) TRY(turn_runs(self, kind, &record->bases, 1, error));
  if (record->bases % 4) TRY(spool_append(&self->bases, &self->last_byte, 1, error));
  self->last_byte = 0;
  self->spooled_records++;
  TRY(repeats_add(&self->names, record->name, record->name_bytes, spool_size(&self->records), error));
  return spool_append(&self->records, record, RECORD_HEAD_BYTES + record->name_bytes, error);
}

levada_status builder_begin(builder *self, const uint8_t *name, size_t name_bytes, uint64_t line, levada_error *error) {
  const char *source = self->options.source;
  if (!name_bytes)
    return levada_fail(error, LEVADA_INVALID, "%s, line %" PRIu64 ": the header has no name; put one after the \">\"",
                       source, line);
  if (name_bytes > TWOBIT_MOST_NAME_BYTES)
    return levada_fail(error, LEVADA_INVALID,
                       "%s, line %" PRIu64
                       ": the name \"%s\" is longer than the 255 bytes that 2bit allows; shorten it",
                       source, line, flow_quote(name, name_bytes).text);
  if (memchr(name, 0, name_bytes))
    return levada_fail(error, LEVADA_INVALID,
                       "%s, line %" PRIu64 ": the name \"%s\" has a zero byte; the file is damaged or is not text",
                       source, line, flow_quote(name, name_bytes).text);
  TRY(end_record(self, error));
  memset(&self->record, 0, RECORD_HEAD_BYTES);
  self->record.line = line;
  self->record.name_bytes = name_bytes;
  memcpy(self->record.name, name, name_bytes);
  return LEVADA_OK;
}

static bool all_equal(const uint64_t *words, size_t count, uint64_t value) {
  uint64_t differences = 0;
  for (size_t i = 0; i < count; i++) differences |= words[i] ^ value;
  return !differences;
}

// Lists the set bits of a word. The first costs no branch, which could not be predicted.
static uint32_t *list_bits(uint32_t *to, uint64_t bits, uint32_t first) {
  *to = first + __builtin_ctzll(bits | 1ULL << 63);
  to += bits != 0;
  for (bits &= bits - 1; bits; bits &= bits - 1) *to++ = first + __builtin_ctzll(bits);
  return to;
}

static levada_status add_runs(builder *self, int kind, const uint64_t *flags, size_t from, size_t to,
                              levada_error *error) {
  const uint32_t origin = self->record.bases - (uint32_t)from;
  uint32_t edges[BATCH_WORDS * 64];
  for (size_t end; from < to; from = end) {
    size_t word = from / 64;
    end = size_min(to, (word + BATCH_WORDS) * 64);
    const size_t last = (end - 1) / 64;
    const uint64_t as_before = self->runs[kind].open ? UINT64_MAX : 0;
    if (all_equal(flags + word, last + 1 - word, as_before)) continue;

    uint32_t *listed = edges;
    uint64_t changed = (flags[word] ^ as_before) & UINT64_MAX << from % 64, bits = changed ^ changed << 1;
    for (; word < last; word++) {
      listed = list_bits(listed, bits, origin + word * 64);
      bits = flags[word + 1] ^ (flags[word + 1] << 1 | flags[word] >> 63);
    }
    listed = list_bits(listed, bits & UINT64_MAX >> (63 - (end - 1) % 64), origin + last * 64);
    TRY(turn_runs(self, kind, edges, listed - edges, error));
  }
  return LEVADA_OK;
}

static levada_status add_one_base(builder *self, const uint8_t *packed, size_t base, levada_error *error) {
  self->last_byte |= (packed[base / 4] >> (6 - base % 4 * 2) & 3) << (6 - self->record.bases % 4 * 2);
  if (++self->record.bases % 4) return LEVADA_OK;
  TRY(spool_append(&self->bases, &self->last_byte, 1, error));
  self->last_byte = 0;
  return LEVADA_OK;
}

// Copies bytes that start `bits` into `from`, in whole words. It reads into the plane that follows.
static void copy_shifted(uint8_t *restrict to, const uint8_t *restrict from, size_t size, unsigned bits) {
  const uint64_t own = 0x0101010101010101ULL * (uint8_t)(0xFF << bits);
  for (size_t at = 0; at < size; at += sizeof own) {
    uint64_t word, next;
    memcpy(&word, from + at, sizeof word);
    memcpy(&next, from + at + 1, sizeof next);
    word = (word << bits & own) | (next >> (8 - bits) & ~own);
    memcpy(to + at, &word, sizeof word);
  }
}

levada_status builder_add(builder *self, planes bases, size_t from, size_t to, levada_error *error) {
  builder_record *record = &self->record;
  if (from == to) return LEVADA_OK;
  if (to - from > UINT32_MAX - record->bases)
    return levada_fail(error, LEVADA_INVALID,
                       "%s, line %" PRIu64 ": \"%s\" has more than the 4294967295 bases that a 2bit record holds; "
                       "split it",
                       self->options.source, record->line, name_of(record).text);
  TRY(add_runs(self, RUNS_UNKNOWN, bases.flags[RUNS_UNKNOWN], from, to, error));
  if (self->options.mask) TRY(add_runs(self, RUNS_LOWER, bases.flags[RUNS_LOWER], from, to, error));

  while (from < to && record->bases % 4) TRY(add_one_base(self, bases.packed, from++, error));
  size_t whole = (to - from) / 4;
  TRY(spool_reserve(&self->bases, whole + sizeof(uint64_t), error));
  copy_shifted(self->bases.data + self->bases.used, bases.packed + from / 4, whole, from % 4 * 2);
  self->bases.used += whole;
  record->bases += 4 * whole;
  for (from += 4 * whole; from < to; from++) TRY(add_one_base(self, bases.packed, from, error));
  return LEVADA_OK;
}

static levada_status record_at(builder *self, uint64_t place, builder_record *record, levada_error *error) {
  TRY(spool_read_at(&self->records, record, RECORD_HEAD_BYTES, place, error));
  return spool_read_at(&self->records, record->name, record->name_bytes, place + RECORD_HEAD_BYTES, error);
}

typedef struct repeat_hunt {
  builder *builder;
  uint64_t first_place; // Of the first repeat that is to be refused.
  uint64_t earlier_line;
} repeat_hunt;

static levada_status judge_repeat(void *context, uint64_t earlier, uint64_t later, bool *out_same,
                                  levada_error *error) {
  repeat_hunt *hunt = context;
  builder *self = hunt->builder;
  // Whatever follows a refusal need not be read.
  *out_same = later >= hunt->first_place;
  if (*out_same) return LEVADA_OK;
  builder_record first, second;
  TRY(record_at(self, earlier, &first, error));
  TRY(record_at(self, later, &second, error));
  *out_same = first.name_bytes == second.name_bytes && !memcmp(first.name, second.name, first.name_bytes);
  if (!*out_same) return LEVADA_OK;
  if (self->options.drop_repeats)
    return spool_write_at(&self->records, out_same, sizeof *out_same, later + offsetof(builder_record, repeated),
                          error);
  *hunt = (repeat_hunt){self, later, first.line};
  return LEVADA_OK;
}

static levada_status settle_repeats(builder *self, levada_error *error) {
  repeat_hunt hunt = {self, UINT64_MAX};
  TRY(repeats_find(&self->names, judge_repeat, &hunt, error));
  if (hunt.first_place == UINT64_MAX) return LEVADA_OK;
  builder_record record;
  TRY(record_at(self, hunt.first_place, &record, error));
  return levada_fail(error, LEVADA_INVALID,
                     "%s, line %" PRIu64 ": the name \"%s\" was already used on line %" PRIu64
                     "; rename one, or keep only the first with duplicates=first",
                     self->options.source, record.line, name_of(&record).text, hunt.earlier_line);
}

static levada_status next_record(builder *self, builder_record *record, levada_error *error) {
  TRY(spool_read(&self->records, record, RECORD_HEAD_BYTES, error));
  return spool_read(&self->records, record->name, record->name_bytes, error);
}

static uint64_t size_in_file(const builder_record *record) {
  uint64_t runs = (uint64_t)record->runs[RUNS_UNKNOWN] + record->runs[RUNS_LOWER];
  return (4 + 2 * runs) * sizeof(uint32_t) + divide_up(record->bases, 4);
}

static size_t offset_bytes(twobit_version version) { return version == TWOBIT_LONG ? 8 : 4; }

// Counts what will be written, and chooses the version.
static levada_status plan_file(builder *self, uint64_t *out_first_offset, levada_error *error) {
  uint64_t before_offsets = TWOBIT_HEADER_BYTES, records_bytes = 0, last_bytes = 0;
  builder_record record;
  TRY(spool_rewind(&self->records, error));
  for (uint64_t i = 0; i < self->spooled_records; i++) {
    TRY(next_record(self, &record, error));
    if (record.repeated) {
      omit(&self->repeated, &record);
      continue;
    }
    self->written_records++;
    self->written_bases += record.bases;
    before_offsets += 1 + record.name_bytes;
    last_bytes = size_in_file(&record);
    records_bytes += last_bytes;
  }
  const builder_options *options = &self->options;
  if (self->written_records > UINT32_MAX)
    return levada_fail(error, LEVADA_INVALID, "%s has %" PRIu64 " records, and 2bit holds 4294967295; split the file",
                       options->source, self->written_records);

  // The first limit is faToTwoBit's own, and the second keeps the last offset from wrapping.
  uint64_t short_bytes = before_offsets + self->written_records * offset_bytes(TWOBIT_SHORT) + records_bytes;
  bool fits = records_bytes <= options->most_short_bytes && short_bytes - last_bytes <= options->most_short_bytes;
  if (!fits && options->version == TWOBIT_SHORT)
    return levada_fail(error, LEVADA_INVALID,
                       "%s would take %" PRIu64 " bytes as 2bit, which is too many for version 0; set version=auto",
                       options->source, short_bytes);
  self->version = fits && options->version != TWOBIT_LONG ? TWOBIT_SHORT : TWOBIT_LONG;
  *out_first_offset = before_offsets + self->written_records * offset_bytes(self->version);
  return LEVADA_OK;
}

static levada_status write_index(builder *self, uint64_t offset, levada_error *error) {
  const uint32_t header[] = {TWOBIT_SIGNATURE, self->version, self->written_records, 0};
  TRY(output_write(self->out, header, sizeof header, error));
  builder_record record;
  TRY(spool_rewind(&self->records, error));
  for (uint64_t i = 0; i < self->spooled_records; i++) {
    TRY(next_record(self, &record, error));
    if (record.repeated) continue;
    TRY(output_write(self->out, &record.name_bytes, 1, error));
    TRY(output_write(self->out, record.name, record.name_bytes, error));
    TRY(output_write(self->out, &offset, offset_bytes(self->version), error));
    offset += size_in_file(&record);
  }
  return LEVADA_OK;
}

// Writes a word and then the next bytes of two spools, or passes over all that for a record that is left out.
static levada_status write_part(builder *self, const builder_record *record, uint32_t word, spool *first, spool *second,
                                uint64_t size_bytes, levada_error *error) {
  if (record->repeated) {
    spool_skip(first, size_bytes);
    if (second) spool_skip(second, size_bytes);
    return LEVADA_OK;
  }
  TRY(output_write(self->out, &word, sizeof word, error));
  TRY(spool_copy(first, self->out, size_bytes, error));
  return second ? spool_copy(second, self->out, size_bytes, error) : LEVADA_OK;
}

static levada_status write_records(builder *self, levada_error *error) {
  TRY(spool_rewind(&self->records, error));
  TRY(spool_rewind(&self->bases, error));
  for (int kind = 0; kind < RUN_KINDS; kind++) {
    TRY(spool_rewind(&self->runs[kind].starts, error));
    TRY(spool_rewind(&self->runs[kind].sizes, error));
  }
  builder_record record;
  for (uint64_t i = 0; i < self->spooled_records; i++) {
    TRY(next_record(self, &record, error));
    if (!record.repeated) TRY(output_write(self->out, &record.bases, sizeof record.bases, error));
    for (int kind = 0; kind < RUN_KINDS; kind++)
      TRY(write_part(self, &record, record.runs[kind], &self->runs[kind].starts, &self->runs[kind].sizes,
                     record.runs[kind] * sizeof(uint32_t), error));
    TRY(write_part(self, &record, 0, &self->bases, NULL, divide_up(record.bases, 4), error));
  }
  return LEVADA_OK;
}

levada_status builder_finish(builder *self, levada_error *error) {
  uint64_t first_offset = 0;
  TRY(end_record(self, error));
  TRY(settle_repeats(self, error));
  TRY(plan_file(self, &first_offset, error));
  TRY(write_index(self, first_offset, error));
  return write_records(self, error);
}
