// The records are those of PKWARE's APPNOTE.TXT, sections 4.3 and 4.5.3.
#include "workloads/convert/edges/zip.h"

#include "engine/base/error.h"

#include <assert.h>
#include <string.h>

enum {
  MOST_NARROW = INT32_MAX,
  NARROW_VERSION = 20,
  WIDE_VERSION = 45,
  MADE_ON_UNIX = 3 << 8,
  FIRST_DAY = 1 << 5 | 1, // 1980-01-01, so that the same input gives the same bytes.
  FILE_MODE = 0100644,
};

typedef struct record {
  uint8_t bytes[128 + ZIP_LONGEST_NAME];
  size_t size;
} record;

static void put(record *out, uint64_t value, size_t size_bytes) {
  for (size_t i = 0; i < size_bytes; i++) out->bytes[out->size++] = (uint8_t)(value >> 8 * i);
}

static uint64_t narrowed(uint64_t value) { return value > MOST_NARROW ? UINT32_MAX : value; }

// A member's header: the local one, or with the place of that, the one in the directory.
static record header_of(const zip_member *member, bool central, uint64_t local_offset) {
  size_t name_bytes = strlen(member->name);
  assert(name_bytes <= ZIP_LONGEST_NAME);
  size_t wide_sizes = member->size_bytes > MOST_NARROW ? 2 : 0, wide_fields = wide_sizes + (local_offset > MOST_NARROW);
  record out = {0};
  put(&out, central ? 0x02014B50 : 0x04034B50, 4);
  if (central) put(&out, MADE_ON_UNIX | WIDE_VERSION, 2);
  put(&out, wide_fields ? WIDE_VERSION : NARROW_VERSION, 2);
  put(&out, 0, 6); // Flags, method and time.
  put(&out, FIRST_DAY, 2);
  put(&out, member->crc, 4);
  for (int i = 0; i < 2; i++) put(&out, narrowed(member->size_bytes), 4);
  put(&out, name_bytes, 2);
  put(&out, wide_fields ? 4 + 8 * wide_fields : 0, 2);
  if (central) {
    put(&out, 0, 6); // The comment's length, the disk and the internal attributes.
    put(&out, (uint64_t)FILE_MODE << 16, 4);
    put(&out, narrowed(local_offset), 4);
  }
  for (size_t i = 0; i < name_bytes; i++) put(&out, (uint8_t)member->name[i], 1);
  if (wide_fields) put(&out, 8 * wide_fields << 16 | 1, 4); // ZIP64's tag is 1, and its length follows.
  for (size_t i = 0; i < wide_fields; i++) put(&out, i < wide_sizes ? member->size_bytes : local_offset, 8);
  return out;
}

void zip_place(zip_member *members, size_t count) {
  uint64_t offset = 0;
  for (zip_member *member = members; member < members + count; member++) {
    member->offset = offset + header_of(member, false, 0).size;
    offset = member->offset + member->size_bytes;
  }
}

static record end_of(size_t count, uint64_t directory, uint64_t end) {
  record out = {0};
  if (directory > MOST_NARROW) {
    put(&out, 0x06064B50, 4);
    put(&out, 44, 8); // The length of the rest of this record.
    for (int i = 0; i < 2; i++) put(&out, WIDE_VERSION, 2);
    put(&out, 0, 8); // Two disk numbers.
    for (int i = 0; i < 2; i++) put(&out, count, 8);
    put(&out, end - directory, 8);
    put(&out, directory, 8);

    put(&out, 0x07064B50, 4);
    put(&out, 0, 4); // The disk, and after the place, the count of disks.
    put(&out, end, 8);
    put(&out, 1, 4);
  }
  put(&out, 0x06054B50, 4);
  put(&out, 0, 4); // Two disk numbers.
  for (int i = 0; i < 2; i++) put(&out, count, 2);
  put(&out, end - directory, 4);
  put(&out, narrowed(directory), 4);
  put(&out, 0, 2); // The comment's length.
  return out;
}

levada_status zip_finish(output *out, const zip_member *members, size_t count, levada_error *error) {
  const uint64_t directory = members[count - 1].offset + members[count - 1].size_bytes;
  uint64_t end = directory;
  for (const zip_member *member = members; member < members + count; member++) {
    record local = header_of(member, false, 0), central = header_of(member, true, member->offset - local.size);
    TRY(output_write_at(out, local.bytes, local.size, member->offset - local.size, error));
    TRY(output_write_at(out, central.bytes, central.size, end, error));
    end += central.size;
  }
  record last = end_of(count, directory, end);
  return output_write_at(out, last.bytes, last.size, end, error);
}
