// probe_zip PATH SIZE: an archive of SIZE zeros, which are left as a hole, between two members that hold their names.
#include "engine/base/error.h"
#include "workloads/convert/edges/zip.h"

#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

static uint32_t crc_of_zeros(uint64_t count) {
  if (count == 0) return 0;
  uLong half = crc_of_zeros(count / 2);
  return (uint32_t)crc32(crc32_combine(half, half, (z_off_t)(count / 2)), (const Bytef *)"", count % 2);
}

static levada_status write_archive(output *out, uint64_t size_bytes, levada_error *error) {
  zip_member members[] = {{"first", 5}, {"zeros", size_bytes, .crc = crc_of_zeros(size_bytes)}, {"last", 4}};
  zip_place(members, COUNT_OF(members));
  for (size_t i = 0; i < COUNT_OF(members); i += 2) {
    members[i].crc = (uint32_t)crc32_z(0, (const Bytef *)members[i].name, members[i].size_bytes);
    TRY(output_write_at(out, members[i].name, members[i].size_bytes, members[i].offset, error));
  }
  TRY(zip_finish(out, members, COUNT_OF(members), error));
  return output_commit(out, error);
}

int main(int count, char **arguments) {
  if (count != 3) return 2;
  levada_error error;
  output *out = NULL;
  levada_status status = output_open(arguments[1], true, &out, &error);
  if (status == LEVADA_OK) status = write_archive(out, strtoull(arguments[2], NULL, 10), &error);
  output_close(out);
  if (status != LEVADA_OK) fprintf(stderr, "%s\n", error.message);
  return status != LEVADA_OK;
}
