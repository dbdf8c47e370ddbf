// The conversion of EBCDIC, and its reader, which ends each record with the byte that becomes LF.
#include "engine/base/error.h"
#include "engine/base/random.h"
#include "engine/base/settings.h"
#include "engine/base/sizes.h"
#include "workloads/convert/records/codepage.h"
#include "workloads/convert/records/ebcdic.h"
#include "workloads/convert/task.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { DESCRIPTOR_BYTES = 4, MOST_VARIABLE_BYTES = 0xFFFF, MOST_FIXED_BYTES = 1 << 20 };

typedef struct framing {
  size_t length; // Of a fixed record; 0 for any other.
  bool variable, blocked, trim;
  uint8_t newline;
  size_t block_left;
  uint64_t records, broken; // Those that hold the newline themselves.
  bool saw_newline, saw_other;
} framing;

static levada_status take_framing(const levada_settings *settings, framing *out, levada_error *error) {
  const char *word = levada_settings_get(settings, "record_length");
  out->blocked = word && strcasecmp(word, "blocked") == 0;
  out->variable = out->blocked || (word && strcasecmp(word, "variable") == 0);
  int64_t length = 0;
  if (word && !out->variable && levada_settings_integer(settings, "record_length", 1, MOST_FIXED_BYTES, &length, NULL))
    return levada_fail(error, LEVADA_INVALID, "record_length is '%.40s': expected 1 to %d, variable or blocked", word,
                       MOST_FIXED_BYTES);
  out->length = (size_t)length;
  TRY(settings_truth(settings, "trim", &out->trim, error));
  if (out->trim && !word) return levada_fail(error, LEVADA_INVALID, "trim works on records: set record_length too");
  return codepage_newline(settings, &out->newline, error);
}

static levada_status measure(const levada_settings *settings, size_t chunk_bytes, size_t *out_room,
                             levada_error *error) {
  framing frames = {0};
  TRY(take_framing(settings, &frames, error));
  *out_room = frames.length     ? size_max(chunk_bytes / frames.length, 1) * (frames.length + 1)
              : frames.variable ? size_max(chunk_bytes, MOST_VARIABLE_BYTES)
                                : chunk_bytes;
  return LEVADA_OK;
}

static levada_status open_reader(reading *self, levada_error *error) {
  return take_framing(self->settings, self->state, error);
}

// Returns the record's size, with its end.
static size_t end_record(framing *frames, uint8_t *record, size_t size, bool doubtful) {
  frames->records++;
  frames->broken += doubtful && memchr(record, frames->newline, size);
  while (frames->trim && size && record[size - 1] == CODEPAGE_SPACE) size--;
  record[size] = frames->newline;
  return size + 1;
}

// The records are read into the far end of the chunk, and move forward from there.
static levada_status read_fixed(reading *self, uint8_t *to, size_t *out_size, levada_error *error) {
  framing *frames = self->state;
  size_t length = frames->length, count = self->room / (length + 1), size = 0;
  const uint8_t *from = to + count;
  TRY(input_read(self->input, to + count, count * length, &size, error));
  if (size % length)
    return levada_fail(error, LEVADA_INVALID,
                       "%s is cut off at byte %" PRIu64 ": its last record has %zu of %zu bytes; check record_length",
                       input_name(self->input), input_offset(self->input), size % length, length);
  bool doubtful = memchr(from, frames->newline, size);
  for (const uint8_t *end = from + size; from < end; from += length)
    *out_size += end_record(frames, memmove(to + *out_size, from, length), length, doubtful);
  return LEVADA_OK;
}

// Gives the length that the next descriptor states, its own included, and leaves it unread. It is 0 at the end.
static levada_status peek_length(reading *self, const char *what, size_t most, size_t *out_length,
                                 levada_error *error) {
  const uint8_t *word = NULL;
  TRY(input_peek(self->input, DESCRIPTOR_BYTES, &word, out_length, error));
  if (!*out_length && !((framing *)self->state)->block_left) return LEVADA_OK;
  if (*out_length < DESCRIPTOR_BYTES) return input_skip(self->input, DESCRIPTOR_BYTES, "a descriptor", error);
  *out_length = (size_t)word[0] << 8 | word[1];
  if (*out_length >= DESCRIPTOR_BYTES && *out_length <= most && !word[2] && !word[3]) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "%s has the %s descriptor %02X%02X%02X%02X at byte %" PRIu64 ": expected a length from 4 to %zu, "
                     "and two zeros; check record_length, and that no record is spanned",
                     input_name(self->input), what, word[0], word[1], word[2], word[3], input_offset(self->input),
                     most);
}

static levada_status read_variable(reading *self, uint8_t *to, size_t *out_size, levada_error *error) {
  framing *frames = self->state;
  const uint8_t *ahead = NULL;
  size_t length = 0;
  TRY(input_peek(self->input, self->chunk_bytes, &ahead, &length, error)); // One large read for many small ones.
  while (*out_size < self->chunk_bytes) {
    bool starts_block = frames->blocked && !frames->block_left;
    TRY(peek_length(self, starts_block ? "block" : "record",
                    frames->block_left ? frames->block_left : MOST_VARIABLE_BYTES, &length, error));
    if (!length) break;
    size_t size = length - DESCRIPTOR_BYTES;
    if (!starts_block && size + 1 > self->room - *out_size) break;
    TRY(input_skip(self->input, DESCRIPTOR_BYTES, "a descriptor", error));
    if (frames->blocked) frames->block_left = starts_block ? size : frames->block_left - length;
    if (starts_block) continue;
    TRY(input_exact(self->input, to + *out_size, size, "a record", error));
    *out_size += end_record(frames, to + *out_size, size, true);
  }
  return LEVADA_OK;
}

static levada_status read_unframed(reading *self, uint8_t *to, size_t *out_size, levada_error *error) {
  framing *frames = self->state;
  TRY(input_read(self->input, to, self->chunk_bytes, out_size, error));
  frames->saw_newline = frames->saw_newline || memchr(to, frames->newline, *out_size);
  if (!frames->saw_newline && !frames->saw_other)
    frames->saw_other = memchr(to, CODEPAGE_LF + CODEPAGE_NL - frames->newline, *out_size);
  return LEVADA_OK;
}

static void report(const reading *self) {
  enum { LONG_LINE_BYTES = 1000 };
  const framing *frames = self->state;
  const char *name = input_name(self->input);
  if (frames->length || frames->variable)
    flow_count(self->actor, "records", frames->records);
  else if (!frames->saw_newline && frames->saw_other)
    flow_warn(self->actor, "%s became one line: if its lines end with 0x%02X, set newline=%s", name,
              CODEPAGE_LF + CODEPAGE_NL - frames->newline, frames->newline == CODEPAGE_LF ? "zos" : "standard");
  else if (!frames->saw_newline && input_offset(self->input) > LONG_LINE_BYTES)
    flow_warn(self->actor, "%s became one line: if it holds records, set record_length", name);
  if (frames->broken)
    flow_warn(self->actor, "%" PRIu64 " of the records in %s hold the byte that becomes LF, perhaps in a binary field",
              frames->broken, name);
}

static levada_status read_chunk(reading *self, levada_chunk *chunk, bool *out_ended, levada_error *error) {
  const framing *frames = self->state;
  size_t size = 0;
  TRY((frames->length     ? read_fixed
       : frames->variable ? read_variable
                          : read_unframed)(self, chunk_bytes(chunk), &size, error));
  chunk->size_bytes = size;
  *out_ended = !size;
  if (*out_ended) report(self);
  return LEVADA_OK;
}

// Letters, digits and spaces are a quarter of noise, and fewer in ASCII; zeros say nothing. Other alphabets in UTF-8
// come close, but never have a letter or digit from 0xC0 up twice in a row.
static bool recognise(const uint8_t *start, size_t size_bytes) {
  size_t plain = 0, counted = 0, pairs = 0;
  for (size_t i = 0; i < size_bytes; i++) {
    uint8_t point = codepage_037_point(start[i]), letter = point | 0x20;
    bool word = (letter >= 'a' && letter <= 'z') || (point >= '0' && point <= '9');
    counted += start[i] != 0;
    plain += word || (point && strchr(" .,\n\x85", point));
    pairs += word && i && start[i] >= 0xC0 && start[i - 1] >= 0xC0;
  }
  return counted >= 4 && (100 * plain > 80 * counted || (100 * plain > 50 * counted && 20 * pairs > counted));
}

// Lines of words, with an accent in about one letter of a hundred.
static levada_status make_sample(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error) {
  static const char plain[] = "eeeeeeettttaaaaoooiiinnnssshhrrdlcumwfgypbvk0123456789ETAS.,          ";
  uint8_t bytes[256], line[128];
  for (size_t i = 0; i < 256; i++)
    bytes[i] = codepage_037_byte(i < 3 ? (uint8_t) "\xE9\xFC\xF1"[i] : (uint8_t)plain[i % (sizeof plain - 1)]);
  for (uint64_t position = 0; output_offset(out) < size_bytes;) {
    size_t length = 20 + random_below(random_bits(seed, position++), 100);
    for (size_t i = 0; i < length; i += 8) {
      uint64_t bits = random_bits(seed, position++);
      for (size_t j = 0; j < 8; j++) line[i + j] = bytes[(uint8_t)(bits >> 8 * j)];
    }
    line[length] = CODEPAGE_LF;
    TRY(output_write(out, line, length + 1, error));
  }
  return LEVADA_OK;
}

static const levada_setting settings[] = {
    FLOW_READER_SETTINGS,
    {"record_length", NULL, "Make a line of each record: its bytes, or variable or blocked for those with descriptors"},
    {"trim", "false", "Leave out the spaces at the end of each record"},
    CODEPAGE_NEWLINE_SETTING,
    {0}};

static const flow_reader reader = {
    FLOW_READER("read-ebcdic", "Reads EBCDIC, and makes a line of each record", settings),
    FLOW_BYTES,
    sizeof(framing),
    measure,
    open_reader,
    read_chunk};

const convert_task task_ebcdic = {
    "ebcdic",          "text",    ".ebcdic|.ebc", ".txt|.text|.csv|.tsv|.log|.json|.xml", &reader, &ebcdic_to_text,
    &flow_write_bytes, recognise, make_sample};
