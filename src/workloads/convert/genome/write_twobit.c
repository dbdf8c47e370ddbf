// write-2bit: hands each chunk's records to a builder, and tells what the format could not keep.
#include "engine/base/settings.h"
#include "workloads/convert/genome/builder.h"

#include <inttypes.h>

typedef struct twobit_writer {
  builder builder;
  uint64_t lines, ambiguous, uracils, strays;
  uint64_t stray_line;
  uint8_t stray; // One from the first line that has any.
} twobit_writer;

static levada_status read_options(const levada_settings *settings, builder_options *options, levada_error *error) {
  *options = (builder_options)BUILDER_DEFAULTS;
  const char *version = levada_settings_get(settings, "version");
  if (!strcmp(version, "0") || !strcmp(version, "1"))
    options->version = version[0] == '0' ? TWOBIT_SHORT : TWOBIT_LONG;
  else if (strcmp(version, "auto") != 0)
    return levada_fail(error, LEVADA_INVALID, "version is \"%s\"; it must be auto, 0 or 1", version);

  const char *duplicates = levada_settings_get(settings, "duplicates");
  options->drop_repeats = !strcmp(duplicates, "first");
  if (!options->drop_repeats && strcmp(duplicates, "refuse") != 0)
    return levada_fail(error, LEVADA_INVALID, "duplicates is \"%s\"; it must be refuse or first", duplicates);
  return settings_truth(settings, "mask", &options->mask, error);
}

static levada_status check(const levada_settings *settings, bool *out_seeks, levada_error *error) {
  builder_options options;
  *out_seeks = false;
  return read_options(settings, &options, error);
}

static levada_status open_twobit(writing *self, levada_error *error) {
  builder_options options;
  TRY(read_options(self->settings, &options, error));
  options.source = self->source;
  builder_init(&((twobit_writer *)self->state)->builder, self->output, &options);
  return LEVADA_OK;
}

static levada_status write_twobit(writing *self, const levada_chunk *chunk, levada_error *error) {
  twobit_writer *writer = self->state;
  const packed_head *head = (const packed_head *)chunk_view(chunk);
  const planes bases = planes_at(head + 1, head->groups, 0);
  const packed_mark *marks = (const packed_mark *)(bases.packed + (size_t)head->groups * GROUP_BYTES);
  const uint8_t *name = (const uint8_t *)(marks + head->records), *names_end = name + head->names_bytes;
  const uint64_t stray_line = writer->lines + (uint32_t)(head->stray >> 8) + 1;
  const bool has_zero = head->strays && (uint8_t)head->stray == 0;

  size_t from = 0;
  for (size_t i = 0; i < head->records; from = marks[i++].bases) {
    uint64_t line = writer->lines + marks[i].lines + 1;
    if (has_zero && stray_line < line) break;
    size_t name_bytes = (const uint8_t *)memchr(name, '\n', names_end - name) - name;
    TRY(builder_add(&writer->builder, bases, from, marks[i].bases, error));
    TRY(builder_begin(&writer->builder, name, name_bytes, line, error));
    name += name_bytes + 1;
  }
  if (has_zero)
    return levada_fail(error, LEVADA_INVALID,
                       "%s, line %" PRIu64 ": found a zero byte among the bases; the file is damaged or is not text",
                       self->source, stray_line);
  if (head->strays && !writer->strays) {
    writer->stray_line = stray_line;
    writer->stray = (uint8_t)head->stray;
  }
  writer->lines += head->lines;
  writer->ambiguous += head->ambiguous;
  writer->uracils += head->uracils;
  writer->strays += head->strays;
  // The file is written last, by one core, so its pages are fetched while another still reads.
  const spool *held = &writer->builder.bases;
  if (!held->file) output_expect(self->output, held->used);
  return builder_add(&writer->builder, bases, from, head->bases, error);
}

static void warn_of_omission(writing *self, const builder_omission *omission, const char *reason) {
  const builder_record *first = &omission->first;
  if (omission->count)
    flow_warn(self->actor, "left out %" PRIu64 " record%s with %s, starting with \"%s\" on line %" PRIu64,
              omission->count, genome_plural(omission->count), reason, flow_quote(first->name, first->name_bytes).text,
              first->line);
}

static levada_status flush(writing *self, levada_error *error) {
  twobit_writer *writer = self->state;
  TRY(builder_finish(&writer->builder, error));
  flow_count(self->actor, "records", writer->builder.written_records);
  flow_count(self->actor, "bases", writer->builder.written_bases);
  if (!writer->builder.written_records)
    flow_warn(self->actor, "%s has no bases, so the 2bit file is empty", self->source);
  warn_of_omission(self, &writer->builder.empty, "no bases");
  warn_of_omission(self, &writer->builder.repeated, "a repeated name");
  if (writer->strays)
    flow_warn(self->actor, "left out %" PRIu64 " character%s that cannot be a base, such as \"%s\" on line %" PRIu64,
              writer->strays, genome_plural(writer->strays), flow_quote(&writer->stray, 1).text, writer->stray_line);
  if (writer->ambiguous)
    flow_warn(self->actor, "stored %" PRIu64 " base%s other than A, C, G, T, U and N as N", writer->ambiguous,
              genome_plural(writer->ambiguous));
  if (writer->uracils) flow_warn(self->actor, "stored %" PRIu64 " U as T", writer->uracils);
  if (writer->builder.version == TWOBIT_LONG && writer->builder.options.version == TWOBIT_AS_NEEDED)
    flow_warn(self->actor, "wrote version 1 of 2bit, which older programs cannot read, since the file passes 4 GiB");
  return LEVADA_OK;
}

static void close_twobit(writing *self) { builder_deinit(&((twobit_writer *)self->state)->builder); }

static const levada_setting settings[] = {
    FLOW_WRITER_SETTINGS,
    {"version", "auto", "0, 1, or auto for 1 only when the file passes 4 GiB"},
    {"duplicates", "refuse", "For a repeated name: refuse the file, or keep only the first record"},
    {"mask", "true", "Keep lower case"},
    {0}};

const flow_writer genome_write_twobit = {.type = FLOW_WRITER("write-2bit", "Writes a UCSC 2bit file", settings),
                                         .takes = GENOME_PACKED_BASES,
                                         .state_bytes = sizeof(twobit_writer),
                                         .check = check,
                                         .open = open_twobit,
                                         .write = write_twobit,
                                         .flush = flush,
                                         .close = close_twobit};
