// read-fasta: cuts FASTA anywhere, and takes the headers out of the text.
//
//   file   = blank* (header sequence)*
//   header = ">" blank* name (blank description)? LF
//
// A header starts a line. Only the writer knows line numbers, so names are passed on as they are, for it to judge.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/convert/genome/genome.h"

#include <inttypes.h>
#include <string.h>

enum { NAME_ROOM = TWOBIT_MOST_NAME_BYTES + 1, STEP_BYTES = 256 << 10, LOOK_BYTES = 64 << 10 };

typedef enum fasta_part { IN_SEQUENCE, BEFORE_NAME, IN_NAME, AFTER_NAME, IN_DESCRIPTION } fasta_part;

typedef struct fasta_reader {
  fasta_part part;
  bool began, ended;
  bool lone_returns; // Lines end with CR alone.
  bool at_line_start;
  uint64_t blank_lines, descriptions;
  size_t name_bytes;
  uint8_t name[NAME_ROOM]; // A name that is too long keeps one byte too many.
} fasta_reader;

// A chunk ends early once its names or records have filled their part of it.
typedef struct fasta_layout {
  size_t names_at, most_names_bytes, places_at, most_records;
} fasta_layout;

static fasta_layout layout_for(size_t chunk_bytes) {
  fasta_layout layout = {.names_at = sizeof(fasta_head) + round_up(chunk_bytes, 8),
                         .most_names_bytes = chunk_bytes / 8 + 1,
                         .most_records = chunk_bytes / 64 + 1};
  layout.places_at = round_up(layout.names_at + layout.most_names_bytes + NAME_ROOM, 8);
  return layout;
}

static levada_status measure(const levada_settings *settings, size_t chunk_bytes, size_t *out_room,
                             levada_error *error) {
  (void)settings, (void)error;
  fasta_layout layout = layout_for(chunk_bytes);
  *out_room = layout.places_at + layout.most_records * sizeof(uint32_t);
  return LEVADA_OK;
}

static bool is_blank(uint8_t byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

static levada_status open_fasta(reading *self, levada_error *error) {
  fasta_reader *reader = self->state;
  const uint8_t *start;
  size_t size;
  TRY(input_begin_text(self->input, error));
  TRY(input_peek(self->input, LOOK_BYTES, &start, &size, error));
  const uint8_t *first_return = size ? memchr(start, '\r', size - 1) : NULL;
  reader->lone_returns = first_return && !memchr(start, '\n', size - 1);
  return LEVADA_OK;
}

// Passes over the blanks that come before the first header, and refuses anything else.
static levada_status find_beginning(reading *self, const uint8_t *text, size_t size, size_t *at, levada_error *error) {
  fasta_reader *reader = self->state;
  for (; *at < size && is_blank(text[*at]); ++*at) reader->blank_lines += text[*at] == '\n';
  if (*at == size) return LEVADA_OK;
  if (text[*at] != '>') {
    const uint8_t *end = memchr(text + *at, '\n', size - *at);
    return levada_fail(error, LEVADA_INVALID,
                       "%s, line %" PRIu64 ": found \"%s\" where FASTA has its first header; start it with a line "
                       "such as \">name\"",
                       input_name(self->input), reader->blank_lines + 1,
                       flow_quote(text + *at, (end ? (size_t)(end - text) : size) - *at).text);
  }
  reader->began = reader->at_line_start = true;
  return LEVADA_OK;
}

// The offset of the next header in [at, size), or `size`.
static size_t find_header(fasta_reader *reader, const uint8_t *text, size_t at, size_t size) {
  if (reader->at_line_start && text[at] == '>') return at;
  for (const uint8_t *found = text + at; (found = memchr(found + 1, '>', text + size - found - 1));)
    if (found[-1] == '\n') return found - text;
  reader->at_line_start = text[size - 1] == '\n';
  return size;
}

static void add_record(const fasta_reader *reader, fasta_head *head, size_t place) {
  uint8_t *chunk = (uint8_t *)head, *name = chunk + head->names_at + head->names_bytes;
  memcpy(name, reader->name, reader->name_bytes);
  name[reader->name_bytes] = '\n';
  head->names_bytes += reader->name_bytes + 1;
  ((uint32_t *)(chunk + head->places_at))[head->records++] = place;
}

// Blanks more of a header, and gives the offset after its line end, or `size`. A record's place lies before that.
static size_t take_header(fasta_reader *reader, fasta_head *head, size_t from, size_t size) {
  uint8_t *text = (uint8_t *)(head + 1), *line_end = memchr(text + from, '\n', size - from);
  size_t at = from, end = line_end ? (size_t)(line_end - text) : size;
  if (reader->part == BEFORE_NAME) {
    while (at < end && is_blank(text[at])) at++;
    if (at < size) reader->part = IN_NAME;
  }
  if (reader->part == IN_NAME) {
    for (; at < end && !is_blank(text[at]); at++)
      if (reader->name_bytes < NAME_ROOM) reader->name[reader->name_bytes++] = text[at];
    if (at < size) {
      add_record(reader, head, at);
      reader->part = AFTER_NAME;
    }
  }
  if (reader->part == AFTER_NAME) {
    while (at < end && is_blank(text[at])) at++;
    if (at < end) {
      reader->descriptions++;
      reader->part = IN_DESCRIPTION;
    }
  }
  memset(text + from, ' ', end - from);
  if (!line_end) return size;
  reader->part = IN_SEQUENCE;
  reader->at_line_start = true;
  return end + 1;
}

static bool is_full(const fasta_head *head, const fasta_layout *layout) {
  return head->records == layout->most_records || head->names_bytes >= layout->most_names_bytes;
}

// Takes the chunk's text up to `size` bytes, or as far as there is room for its records.
static levada_status take_text(reading *self, fasta_head *head, const fasta_layout *layout, size_t size,
                               levada_error *error) {
  fasta_reader *reader = self->state;
  uint8_t *text = (uint8_t *)(head + 1);
  size_t at = head->text_bytes;
  if (reader->lone_returns)
    for (size_t i = at; i < size; i++) text[i] = text[i] == '\r' ? '\n' : text[i];
  if (!reader->began) TRY(find_beginning(self, text, size, &at, error));
  while (at < size && !is_full(head, layout)) {
    if (reader->part != IN_SEQUENCE) {
      at = take_header(reader, head, at, size);
    } else if ((at = find_header(reader, text, at, size)) < size) {
      text[at++] = ' ';
      reader->part = BEFORE_NAME;
      reader->name_bytes = 0;
    }
  }
  if (at < size) input_unread(self->input, text + at, size - at);
  head->text_bytes = at;
  return LEVADA_OK;
}

static levada_status read_fasta(reading *self, levada_chunk *chunk, bool *out_ended, levada_error *error) {
  fasta_reader *reader = self->state;
  *out_ended = reader->ended;
  if (reader->ended) {
    if (reader->descriptions)
      flow_warn(self->actor, "left out %" PRIu64 " description%s, since 2bit keeps only a header's first word",
                reader->descriptions, genome_plural(reader->descriptions));
    return LEVADA_OK;
  }
  fasta_layout layout = layout_for(self->chunk_bytes);
  fasta_head *head = (fasta_head *)chunk_bytes(chunk);
  *head = (fasta_head){.names_at = layout.names_at, .places_at = layout.places_at};
  uint8_t *text = (uint8_t *)(head + 1);
  while (!reader->ended && head->text_bytes < self->chunk_bytes && !is_full(head, &layout)) {
    size_t size;
    TRY(input_read(self->input, text + head->text_bytes, size_min(self->chunk_bytes - head->text_bytes, STEP_BYTES),
                   &size, error));
    // A line end of our own finishes a header that the file ends in.
    reader->ended = size == 0;
    if (reader->ended) text[head->text_bytes + size++] = '\n';
    TRY(take_text(self, head, &layout, head->text_bytes + size, error));
  }
  memset(text + head->text_bytes, ' ', round_up(head->text_bytes, 8) - head->text_bytes);
  chunk->size_bytes = head->places_at + head->records * sizeof(uint32_t);
  return LEVADA_OK;
}

static const levada_setting settings[] = {FLOW_READER_SETTINGS, {0}};

const flow_reader genome_read_fasta = {.type = FLOW_READER("read-fasta", "Reads the records of a FASTA file", settings),
                                       .gives = GENOME_FASTA_TEXT,
                                       .state_bytes = sizeof(fasta_reader),
                                       .measure = measure,
                                       .open = open_fasta,
                                       .read = read_fasta};
