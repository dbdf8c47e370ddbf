// The 2bit builder with low limits, so that small files take the ways of huge ones.
#include "engine/base/support.h"
#include "workloads/convert/genome/builder.h"

enum { GROUPS = 16, RECORDS = 1500, NAMES = 1000 };

typedef struct built {
  uint8_t *data;
  size_t size_bytes;
  uint64_t repeated;
} built;

// Names repeat from record NAMES on.
static levada_status add_records(builder *self, size_t records) {
  uint64_t block[GROUPS * GROUP_BYTES / sizeof(uint64_t)];
  for (size_t i = 0; i < COUNT_OF(block); i++) block[i] = (i + 1) * 0x9E3779B97F4A7C15ULL;
  for (size_t i = 0; i < records; i++) {
    char name[16];
    int name_bytes = snprintf(name, sizeof name, "r%zu", i * 7 % NAMES);
    TRY(builder_begin(self, (const uint8_t *)name, name_bytes, i + 1, &failure));
    TRY(builder_add(self, planes_at(block, GROUPS, 0), i % 9, 10 + (i % 100 ? i % 30 : 1000), &failure));
  }
  return builder_finish(self, &failure);
}

static levada_status build(builder_options options, size_t records, built *result) {
  file_path folder = scratch_create(), path = path_in(folder.text, "out.2bit");
  output *out;
  ASSERT_OK(output_open(path.text, false, &out, &failure));
  builder self;
  options.source = "in.fa";
  builder_init(&self, out, &options);
  levada_status status = add_records(&self, records);
  *result = (built){.repeated = self.repeated.count};
  if (status == LEVADA_OK) {
    ASSERT_OK(output_commit(out, &failure));
    ASSERT_OK(file_read(path.text, 1 << 24, (char **)&result->data, &result->size_bytes, &failure));
  }
  builder_deinit(&self);
  output_close(out);
  assert_int_equal(folder_count(folder.text, NULL), status == LEVADA_OK);
  scratch_remove(folder.text);
  return status;
}

static void assert_builds(builder_options options, size_t records, const built *expected, uint64_t repeated) {
  built result;
  ASSERT_OK(build(options, records, &result));
  assert_int_equal(result.size_bytes, expected->size_bytes);
  assert_memory_equal(result.data, expected->data, expected->size_bytes);
  assert_int_equal(result.repeated, repeated);
  free(result.data);
}

static void scratch_files_and_a_small_table_change_nothing(void **state) {
  (void)state;
  builder_options options = BUILDER_DEFAULTS;
  built expected, refused;
  ASSERT_OK(build(options, NAMES, &expected));
  for (options.spool_bytes = 2; options.spool_bytes < 3000; options.spool_bytes *= 11) {
    options.held_bytes = 40 * options.spool_bytes;
    options.drop_repeats = true;
    assert_builds(options, RECORDS, &expected, RECORDS - NAMES);
    options.drop_repeats = false;
    ASSERT_FAILS(build(options, RECORDS, &refused), LEVADA_INVALID,
                 "line 1001: the name \"r0\" was already used on line 1;");
  }
  free(expected.data);
}

static void no_offset_wraps(void **state) {
  (void)state;
  builder_options options = BUILDER_DEFAULTS;
  built short_file, long_file, refused;
  ASSERT_OK(build(options, 50, &short_file));
  options.version = TWOBIT_LONG;
  ASSERT_OK(build(options, 50, &long_file));
  assert_int_equal(long_file.size_bytes, short_file.size_bytes + 50 * 4);

  uint32_t last_offset = 0;
  for (size_t i = 0, at = TWOBIT_HEADER_BYTES; i < 50; i++, at += sizeof last_offset) {
    at += 1 + short_file.data[at];
    memcpy(&last_offset, short_file.data + at, sizeof last_offset);
  }
  options.version = TWOBIT_AS_NEEDED;
  options.most_short_bytes = last_offset;
  assert_builds(options, 50, &short_file, 0);
  options.most_short_bytes--;
  assert_builds(options, 50, &long_file, 0);
  options.version = TWOBIT_SHORT;
  ASSERT_FAILS(build(options, 50, &refused), LEVADA_INVALID, "too many for version 0");
  free(short_file.data);
  free(long_file.data);
}

static void a_record_holds_fewer_than_2_to_the_32_bases(void **state) {
  (void)state;
  builder_options options = BUILDER_DEFAULTS;
  options.source = "in.fa";
  const uint64_t block[GROUP_BYTES / sizeof(uint64_t)] = {0};
  builder self;
  builder_init(&self, NULL, &options);
  ASSERT_OK(builder_begin(&self, (const uint8_t *)"huge", 4, 7, &failure));
  self.record.bases = UINT32_MAX - 3;
  ASSERT_OK(builder_add(&self, planes_at(block, 1, 0), 0, 3, &failure));
  ASSERT_FAILS(builder_add(&self, planes_at(block, 1, 0), 0, 1, &failure), LEVADA_INVALID, "line 7: \"huge\" has more");
  builder_deinit(&self);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(scratch_files_and_a_small_table_change_nothing),
                                     cmocka_unit_test(no_offset_wraps),
                                     cmocka_unit_test(a_record_holds_fewer_than_2_to_the_32_bases)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
