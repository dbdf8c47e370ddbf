// The bitmaps of optdigits-orig.
//
//   file  = {line of description}, {digit}
//   digit = 32 lines of 32 characters 0 or 1, a line with the label
//
// The reader's chunks are pages with one character for each pixel, which the transform packs into bits.
#include "workloads/convert/images/lines.h"
#include "workloads/convert/images/pages.h"
#include "workloads/convert/images/samples.h"
#include "workloads/convert/task.h"

#include <inttypes.h>

#define CHARACTER_PAGES "optdigits-bitmaps"

// Each label has a slot while a chunk is filled. COUNTS is the fields on a line of the other optdigits format.
enum { SIDE = 32, DIGIT_BYTES = SIDE * SIDE, LABEL_BYTES = 8, COUNTS = 65 };

static const uint64_t low_bits = 0x0101010101010101;

typedef struct optdigits_reader {
  line_source lines;
  uint64_t digits, declared;
} optdigits_reader;

static bool is_plain_row(const char *start) {
  uint64_t words[SIDE / 8], stray = 0;
  memcpy(words, start, SIDE);
  for (size_t i = 0; i < COUNT_OF(words); i++) stray |= (words[i] & ~low_bits) ^ '0' * low_bits;
  return stray == 0;
}

static bool is_separator(char c) { return line_is_blank(c) || c == ',' || c == ';'; }

// Separators between the pixels are allowed.
static bool copy_row(line text, uint8_t *to) {
  size_t count = 0;
  for (const char *at = text.start; at < text.end; at++) {
    if (is_separator(*at)) continue;
    if ((*at != '0' && *at != '1') || count == SIDE) return false;
    to[count++] = *at;
  }
  return count == SIDE;
}

static bool is_number(line text, size_t most_digits) {
  for (const char *at = text.start; at < text.end; at++)
    if (!line_is_digit(*at)) return false;
  return line_length(text) > 0 && line_length(text) <= most_digits;
}

// A line before the first row is description, unless it looks like a damaged row. It may give the count of digits,
// alone or as "ntot = 1934".
static levada_status read_description(optdigits_reader *reader, line text, levada_error *error) {
  size_t bits = 0, fields = 1, others = 0;
  for (const char *at = text.start; at < text.end; at++) {
    bits += *at == '0' || *at == '1';
    fields += at > text.start && line_is_digit(*at) && is_separator(at[-1]);
    others += !line_is_digit(*at) && !is_separator(*at);
  }
  if (fields == COUNTS && others == 0)
    return line_source_refuse(&reader->lines, reader->lines.number, error,
                              "found the 8 x 8 counts of optdigits.tra; convert the bitmaps of optdigits-orig instead");
  if (bits >= SIDE / 2 && bits > others)
    return line_source_refuse(&reader->lines, reader->lines.number, error,
                              "found '%s' where a row of 32 characters 0 or 1 should be", line_quote(text).text);
  const bool total = line_length(text) > 4 && memcmp(text.start, "ntot", 4) == 0;
  if (total) text = line_trim(text.start + 4, text.end);
  if (total && *text.start == '=') text = line_trim(text.start + 1, text.end);
  if (!is_number(text, 18)) return LEVADA_OK;
  for (reader->declared = 0; text.start < text.end; text.start++)
    reader->declared = reader->declared * 10 + (*text.start - '0');
  return LEVADA_OK;
}

// Gives the rows that it read, which are fewer than SIDE only at the end.
static levada_status read_rows(optdigits_reader *reader, uint8_t *to, size_t *out_rows, levada_error *error) {
  line_source *lines = &reader->lines;
  size_t rows = 0;
  while (rows < SIDE) {
    if (lines->end - lines->at > SIDE + 1 && is_plain_row(lines->at)) {
      const char *end = lines->at + SIDE + (lines->at[SIDE] == '\r');
      if (*end == '\n') {
        memcpy(to + SIDE * rows++, lines->at, SIDE);
        lines->at = end + 1;
        lines->number++;
        continue;
      }
    }
    line text;
    TRY(line_source_next(lines, &text, error));
    if (!text.start) break;
    if (copy_row(text, to + SIDE * rows))
      rows++;
    else if (reader->digits == 0 && rows == 0)
      TRY(read_description(reader, text, error));
    else
      return line_source_refuse(lines, lines->number, error,
                                "found '%s' where row %zu of a digit should be, with 32 characters 0 or 1",
                                line_quote(text).text, rows + 1);
  }
  *out_rows = rows;
  return LEVADA_OK;
}

// At the end, `*out_label_bytes` is 0.
static levada_status read_digit(optdigits_reader *reader, uint8_t *pixels, char *label, size_t *out_label_bytes,
                                levada_error *error) {
  line_source *lines = &reader->lines;
  size_t rows = 0;
  *out_label_bytes = 0;
  TRY(read_rows(reader, pixels, &rows, error));
  if (rows == 0) return LEVADA_OK;
  line text;
  TRY(line_source_next(lines, &text, error));
  if (!text.start)
    return levada_fail(error, LEVADA_INVALID,
                       "%s is cut off at line %" PRIu64 ": the last digit has %zu rows and no label",
                       input_name(lines->input), lines->number, rows);
  while (text.end > text.start + 1 && is_separator(text.end[-1])) text.end--;
  if (!is_number(text, LABEL_BYTES - 1))
    return line_source_refuse(lines, lines->number, error,
                              "found '%s' after 32 rows, where a label such as 7 should be", line_quote(text).text);
  memcpy(label, text.start, line_length(text));
  label[line_length(text)] = '\0';
  *out_label_bytes = line_length(text) + 1;
  reader->digits++;
  return LEVADA_OK;
}

static size_t most_digits(size_t chunk_bytes) { return size_max(chunk_bytes / DIGIT_BYTES, 1); }

static levada_status read_digits(reading *self, levada_chunk *chunk, bool *out_ended, levada_error *error) {
  optdigits_reader *reader = self->state;
  const size_t most = most_digits(self->chunk_bytes);
  pages_head *head = (pages_head *)chunk_bytes(chunk);
  *head = (pages_head){{SIDE, SIDE, 1, 1, PAGE_UNSIGNED}, .labels_bytes = (uint32_t)(most * LABEL_BYTES)};
  char *labels = memset(pages_labels(head), 0, head->labels_bytes);
  uint8_t *pixels = chunk_bytes(chunk) + pages_lead_bytes(head);
  for (size_t label_bytes = 0; head->starts < most; head->starts++, labels += label_bytes) {
    TRY(read_digit(reader, pixels + head->starts * DIGIT_BYTES, labels, &label_bytes, error));
    if (label_bytes == 0) break;
  }
  chunk->size_bytes = pages_lead_bytes(head) + head->starts * DIGIT_BYTES;
  *out_ended = head->starts == 0;
  if (*out_ended && reader->digits == 0)
    return levada_fail(error, LEVADA_INVALID, "%s holds no image: up to line %" PRIu64 ", none is 32 characters 0 or 1",
                       input_name(self->input), reader->lines.number);
  if (*out_ended && reader->declared > 0 && reader->declared != reader->digits)
    flow_warn(self->actor, "the header of %s speaks of %" PRIu64 " digits, but it holds %" PRIu64,
              input_name(self->input), reader->declared, reader->digits);
  return LEVADA_OK;
}

static levada_status measure(const levada_settings *settings, size_t chunk_bytes, size_t *out_room,
                             levada_error *error) {
  (void)settings, (void)error;
  *out_room = sizeof(pages_head) + most_digits(chunk_bytes) * (LABEL_BYTES + DIGIT_BYTES);
  return LEVADA_OK;
}

static levada_status open_reader(reading *self, levada_error *error) {
  return line_source_init(&((optdigits_reader *)self->state)->lines, self->input, error);
}

static void close_reader(reading *self) { line_source_deinit(&((optdigits_reader *)self->state)->lines); }

static void pack(const void *constants, cpu_isa isa, const levada_chunk *in, levada_chunk *out) {
  (void)constants, (void)isa;
  const size_t lead = pages_lead_bytes((const pages_head *)chunk_view(in)), count = (in->size_bytes - lead) / 8;
  const uint64_t *words = (const uint64_t *)(chunk_view(in) + lead);
  uint8_t *bits = (uint8_t *)memcpy(chunk_bytes(out), chunk_view(in), lead) + lead;
  // The product gathers the low bits of eight characters in its top byte, the first character's highest.
  for (size_t i = 0; i < count; i++) bits[i] = (uint8_t)((words[i] & low_bits) * 0x8040201008040201 >> 56);
  out->size_bytes = lead + count;
}

static bool recognise(const uint8_t *start, size_t size_bytes) {
  const char *at = (const char *)start, *end = at + size_bytes;
  size_t rows = 0;
  for (const char *next = at; rows < SIDE / 2 && next < end; next++) {
    if (*next != '\n' && *next != '\r') continue;
    const line text = line_trim(at, next);
    at = next + 1;
    if (line_length(text) > 0) rows = line_length(text) == SIDE && is_plain_row(text.start) ? rows + 1 : 0;
  }
  return rows == SIDE / 2;
}

static const levada_setting reader_settings[] = {FLOW_READER_SETTINGS, {NULL}};
static const levada_setting transform_settings[] = {FLOW_TRANSFORM_SETTINGS, {NULL}};

static const flow_reader read_optdigits = {
    FLOW_READER("read-optdigits", "Reads the 32 x 32 bitmaps of optdigits-orig, with their labels", reader_settings),
    .gives = CHARACTER_PAGES,
    .state_bytes = sizeof(optdigits_reader),
    .measure = measure,
    .open = open_reader,
    .read = read_digits,
    .close = close_reader,
};

static const flow_transform optdigits_to_pages = {
    FLOW_TRANSFORM("optdigits-to-pages", "Packs bitmaps of characters into bits", transform_settings),
    .takes = CHARACTER_PAGES,
    .gives = PAGES,
    .prepare = pages_keep_room,
    .convert = pack,
};

const convert_task task_optdigits = {
    "optdigits",         "tiff",      ".optdigits", TIFF_ENDINGS,     &read_optdigits,
    &optdigits_to_pages, &write_tiff, recognise,    sample_optdigits,
};
