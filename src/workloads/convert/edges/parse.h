// The CPU's loop over a chunk's lines, to be compiled for each instruction set. Plain lines have a short way, and
// edge_lines.cl reads all others.
#ifndef LEVADA_CONVERT_EDGES_PARSE_H
#define LEVADA_CONVERT_EDGES_PARSE_H

#include "engine/base/sizes.h"
#include "workloads/convert/edges/edges.h"

#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum { BLOCK_BYTES = 2048 };

typedef struct parser {
  const edge_constants *constants;
  const uint8_t *bytes; // The head precedes them, and an LF ends them.
  uint32_t size;
  uint64_t *words; // Where the next edge goes.
  edge_head head;
} parser;

// What the plain lines of a chunk have in common.
typedef struct plain_form {
  uint8_t separators[2], mark;
  bool weighted;
} plain_form;

ALWAYS_INLINE plain_form form_of(edge_layout layout, bool weighted) {
  const uint8_t separator = (uint8_t)layout.separator;
  return (plain_form){{separator, separator == ' ' ? '\t' : separator}, (uint8_t)layout.mark, weighted};
}

ALWAYS_INLINE bool is_separator(plain_form form, uint8_t byte) {
  return byte == form.separators[0] || byte == form.separators[1];
}

// The steps that an instruction set has its own way for.
typedef struct plain_steps {
  // Lists the LFs among up to BLOCK_BYTES, and gives their count. With the ends known, no line waits for another.
  size_t (*find_ends)(const uint8_t *bytes, uint32_t begin, uint32_t end, uint32_t *out_ends);
  // These two read from `at` and give the place after what they read, or 0 if that is not plain.
  uint32_t (*read_ids)(const uint8_t *bytes, uint32_t at, plain_form form, uint64_t *out_ids);
  uint32_t (*read_weight)(const uint8_t *bytes, uint32_t at, uint32_t end, uint8_t mark, edge_decimal *out);
  uint32_t margin; // How far from a line's start they may look.
  // Optional. Takes several lines at a time from `at`, for as long as it can, and gives the place where it stopped.
  uint32_t (*take_run)(parser *self, uint32_t at, const void *pattern);
  const void *pattern;
} plain_steps;

static inline size_t find_ends(const uint8_t *bytes, uint32_t begin, uint32_t end, uint32_t *out_ends) {
  size_t count = 0;
  for (const uint8_t *at = bytes + begin; (at = memchr(at, '\n', (size_t)(bytes + end - at))); at++)
    out_ends[count++] = (uint32_t)(at - bytes);
  return count;
}

// ids = digit {digit} separator digit {digit}
ALWAYS_INLINE uint32_t read_ids(const uint8_t *bytes, uint32_t at, plain_form form, uint64_t *out_ids) {
  for (int role = 0; role < 2; role++) {
    if (role && !is_separator(form, bytes[at++])) return 0;
    uint32_t begin = at;
    for (out_ids[role] = 0; edge_digit(bytes[at]) < 10; at++)
      out_ids[role] = 10 * out_ids[role] + edge_digit(bytes[at]);
    if (at == begin || at - begin > 19) return 0;
  }
  return at;
}

ALWAYS_INLINE uint32_t read_weight(const uint8_t *bytes, uint32_t at, uint32_t end, uint8_t mark, edge_decimal *out) {
  uint32_t after = edge_read_decimal(bytes, at, end, mark, out);
  return after == at ? 0 : after;
}

// Whether the rest of a line is surely a spare column, and holds nothing that could be a fault.
static inline bool is_plain_spare(const uint8_t *bytes, uint32_t at, uint32_t end) {
  if (edge_digit(bytes[at]) >= 10 && (bytes[at] < 'A' || bytes[at] == '|')) return false;
  while (at < end && bytes[at] != '"' && bytes[at] != '\r') at++;
  return at + (bytes[at] == '\r') == end;
}

// plain = ids [separator decimal] [separator spare] [CR] LF
// Fills the words, and is false for any other line.
ALWAYS_INLINE bool read_plain_line(const parser *self, uint32_t at, uint32_t end, plain_form form, plain_steps steps,
                                   uint64_t *out_words, uint32_t *spare_lines) {
  const uint8_t *bytes = self->bytes;
  uint64_t ids[2], weight = 0;
  at = steps.read_ids(bytes, at, form, ids);
  if (!at || size_max(ids[0], ids[1]) >= self->constants->most_vertices) return false;
  if (form.weighted) {
    edge_decimal number;
    at = is_separator(form, bytes[at]) ? steps.read_weight(bytes, at + 1, end, form.mark, &number) : 0;
    if (!at || !edge_to_double(number, self->constants->powers, &weight)) return false;
  }
  if (at != end && (bytes[at] != '\r' || at + 1 != end)) {
    if (!is_separator(form, bytes[at]) || !is_plain_spare(bytes, at + 1, end)) return false;
    ++*spare_lines;
  }
  out_words[0] = ids[0] << 32 | ids[1];
  if (form.weighted) out_words[1] = weight;
  return true;
}

// False if the line is left to the writer.
bool edges_take_any_line(parser *self, uint32_t begin, uint32_t end);

ALWAYS_INLINE bool take_lines_of(parser *self, bool weighted, plain_steps steps) {
  const parser fixed = *self;
  const edge_layout layout = fixed.head.layout;
  const plain_form form = form_of(layout, weighted);
  const bool may_be_plain = layout.columns[EDGE_SOURCE] == 0 && layout.columns[EDGE_TARGET] == 1 &&
                            (!weighted || layout.columns[EDGE_WEIGHT] == 2) && layout.mark != layout.separator;
  const uint32_t plain_before = may_be_plain && fixed.size > steps.margin ? fixed.size - steps.margin : 0;
  uint32_t ends[BLOCK_BYTES], at = 0;
  for (uint32_t block = 0; block < fixed.size; block += BLOCK_BYTES) {
    if (steps.take_run && may_be_plain) at = steps.take_run(self, at, steps.pattern);
    if (at > block) block = at;
    uint64_t *words = self->words;
    size_t count = steps.find_ends(fixed.bytes, block, (uint32_t)size_min(block + BLOCK_BYTES, fixed.size), ends);
    self->head.lines += (uint32_t)count;
    for (const uint32_t *end = ends; end < ends + count; at = *end++ + 1) {
      bool plain = at < plain_before && read_plain_line(&fixed, at, *end, form, steps, words, &self->head.spare_lines);
      if (__builtin_expect(plain, 1)) {
        words += 1 + weighted;
        continue;
      }
      self->words = words;
      if (!edges_take_any_line(self, at, *end)) return false;
      words = self->words;
    }
    self->words = words;
  }
  return true;
}

ALWAYS_INLINE bool take_lines_by(parser *self, plain_steps steps) {
  return edge_words(self->head.layout) == 2 ? take_lines_of(self, true, steps) : take_lines_of(self, false, steps);
}

// For x86. False if a line is left to the writer.
bool edges_take_lines_avx2(parser *self);
bool edges_take_lines_avx512(parser *self);

#endif
