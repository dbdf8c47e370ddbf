// Inputs and outputs under random calls, against the same bytes in memory.
#include "engine/base/random.h"
#include "engine/base/sizes.h"
#include "engine/base/support.h"
#include "workloads/flow/input.h"
#include "workloads/flow/output.h"

#include <iconv.h>
#include <zlib.h>

enum { TEXT_BYTES = 2500000, SEEDS = 4 };

typedef enum form { PLAIN, MARKED, PACKED, WIDE_LITTLE, WIDE_BIG, FORMS } form;

static uint64_t dice;
static size_t roll(size_t count) { return random_below(random_bits(7, dice++), count); }
static size_t roll_size(void) { return 1 + roll((size_t)1 << roll(21)); }

static size_t make_text(char *words) {
  static const char *const pieces[] = {"a", "bc", " ", "\n", "\xC3\xA9", "\xE2\x82\xAC", "\xF0\x9F\x8C\x8A"};
  char *end = words;
  while (end < words + TEXT_BYTES - 8) end = stpcpy(end, pieces[roll(COUNT_OF(pieces))]);
  return (size_t)(stpcpy(end, "z") - words);
}

static void save_as(const char *path, form shape, char *words, size_t size) {
  gzFile file = gzopen(path, shape == PACKED ? "wb1" : "wbT");
  char *wide = malloc(2 * size), *end = wide;
  if (shape == MARKED) gzputs(file, "\xEF\xBB\xBF");
  if (shape >= WIDE_LITTLE) {
    gzputs(file, shape == WIDE_BIG ? "\xFE\xFF" : "\xFF\xFE");
    iconv_t converter = iconv_open(shape == WIDE_BIG ? "UTF-16BE" : "UTF-16LE", "UTF-8");
    size_t room = 2 * size;
    assert_int_equal(iconv(converter, &words, &size, &end, &room), 0);
    iconv_close(converter);
    words = wide;
    size = (size_t)(end - wide);
  }
  assert_int_equal(gzwrite(file, words, (unsigned)size), size);
  gzclose(file);
  free(wide);
}

// Makes one random call, and returns the bytes that it took.
static size_t take_some(input *file, const char *expected, size_t left, uint8_t *to) {
  size_t wanted = roll_size(), size = 0, kind = roll(4);
  const uint8_t *shown = NULL;
  if (kind == 0) {
    ASSERT_OK(input_peek(file, wanted, &shown, &size, &failure));
    assert_int_equal(size, size_min(wanted, left));
    assert_memory_equal(shown, expected, size);
    return 0;
  }
  if (kind == 1) {
    ASSERT_OK(input_skip(file, size_min(wanted, left), "text", &failure));
    return size_min(wanted, left);
  }
  if (kind == 2) {
    ASSERT_OK(input_lines(file, to, wanted, wanted + 1000, &size, &failure));
    assert_int_equal(to[size - 1], '\n');
    size = size_min(size, left);
    assert_memory_equal(to, expected, size);
    return size;
  }
  ASSERT_OK(input_read(file, to, wanted, &size, &failure));
  assert_int_equal(size, size_min(wanted, left));
  assert_memory_equal(to, expected, size);
  size_t kept = roll(size + 1);
  input_unread(file, to + kept, size - kept);
  return kept;
}

static void every_form_reads_alike(void **state) {
  (void)state;
  file_path folder = scratch_create(), path = path_in(folder.text, "in");
  char *words = malloc(TEXT_BYTES);
  uint8_t *to = malloc(2 * (size_t)INPUT_MOST_PEEK);
  size_t size = make_text(words);
  for (form shape = PLAIN; shape < FORMS; shape++) {
    save_as(path.text, shape, words, size);
    input *file = NULL;
    ASSERT_OK(input_open(path.text, true, &file, &failure));
    for (size_t seed = 0; seed < SEEDS; seed++) {
      ASSERT_OK(input_begin_text(file, &failure));
      for (size_t at = 0; at < size;) at += take_some(file, words + at, size - at, to);
      ASSERT_FAILS(input_exact(file, to, 1, "a test", &failure), LEVADA_INVALID, "is cut off");
      assert_true(input_rewind(file));
    }
    input_close(file);
  }
  free(words);
  free(to);
  scratch_remove(folder.text);
}

static void faults_are_placed(void **state) {
  (void)state;
  file_path folder = scratch_create(), path = path_in(folder.text, "in");
  static const struct {
    const char *bytes, *words;
    size_t size;
  } cases[] = {{"\xFF\xFEx\0\0\xD8x\0", "half of a UTF-16 character at byte 4", 8},
               {"\xFF\xFEx\0y", "half of a UTF-16 character at byte 4", 5},
               {"0123456789abcdefgh\n", "a line of over 15 bytes, from byte 0", 19}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    ASSERT_OK(file_write(path.text, cases[i].bytes, cases[i].size, &failure));
    input *file = NULL;
    uint8_t line[16];
    size_t size = 0;
    ASSERT_OK(input_open(path.text, true, &file, &failure));
    ASSERT_OK(input_begin_text(file, &failure));
    ASSERT_FAILS(input_lines(file, line, 4, sizeof line, &size, &failure), LEVADA_INVALID, cases[i].words);
    input_close(file);
  }
  scratch_remove(folder.text);
}

static void an_output_holds_what_was_appended(void **state) {
  (void)state;
  file_path folder = scratch_create(), path = path_in(folder.text, "out");
  char *words = malloc(TEXT_BYTES), *found = NULL;
  size_t size = make_text(words), found_size = 0;
  output *file = NULL, *spare = NULL;
  ASSERT_OK(output_open(path.text, true, &file, &failure));
  ASSERT_OK(output_open_scratch(file, &spare, &failure));
  ASSERT_OK(output_write(spare, words, size, &failure));
  for (size_t at = 0, piece = 0; at < size; at += piece) {
    piece = size_min(roll(8) ? roll(2000) : roll_size() / 8, size - at);
    size_t kind = roll(3);
    ASSERT_OK(kind ? (kind == 1 ? output_write : output_lend)(file, words + at, piece, &failure)
                   : output_copy(file, spare, at, piece, &failure));
    assert_int_equal(output_offset(file), at + piece);
  }
  assert_int_not_equal(file_read(path.text, TEXT_BYTES, &found, &found_size, NULL), LEVADA_OK);
  ASSERT_OK(output_commit(file, &failure));
  output_close(spare);
  output_close(file);
  ASSERT_OK(file_read(path.text, TEXT_BYTES, &found, &found_size, &failure));
  assert_int_equal(found_size, size);
  assert_memory_equal(found, words, size);
  assert_int_equal(folder_count(folder.text, &path), 1);
  free(found);
  free(words);
  scratch_remove(folder.text);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_form_reads_alike), cmocka_unit_test(faults_are_placed),
                                     cmocka_unit_test(an_output_holds_what_was_appended)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
