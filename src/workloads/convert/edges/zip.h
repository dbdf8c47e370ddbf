// A ZIP archive of stored members whose sizes are known beforehand, so that several threads can write their bytes in
// place. ZIP64 is used from 2 GiB on, as by Python, since some readers take 32 bits to have a sign.
#ifndef LEVADA_CONVERT_EDGES_ZIP_H
#define LEVADA_CONVERT_EDGES_ZIP_H

#include "workloads/flow/output.h"

enum { ZIP_LONGEST_NAME = 64 };

typedef struct zip_member {
  const char *name;
  uint64_t size_bytes;
  uint64_t offset; // Of its bytes.
  uint32_t crc;
} zip_member;

// Sets each offset.
void zip_place(zip_member *members, size_t count);

// Writes all but the members' bytes, once each CRC is set. There are from 1 to 65,534 members.
levada_status zip_finish(output *out, const zip_member *members, size_t count, levada_error *error);

#endif
