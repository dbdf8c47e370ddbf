#include "engine/base/cache.h"

#include "engine/base/file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { FORMAT_VERSION = 1, LARGEST_ENTRY_BYTES = 1 << 28 };

// An entry is this header, in the host's byte order, and then its data.
typedef struct header {
  char magic[8];
  uint64_t version, key_high, key_low, size_bytes, checksum;
} header;

static header header_of(cache_key key, const void *data, size_t size_bytes) {
  return (header){"LEVADAC", FORMAT_VERSION, key.high, key.low, size_bytes, XXH3_64bits(data, size_bytes)};
}

cache_key cache_key_of(const char *shelf, const char *const *parts) {
  XXH128_hash_t chain[2] = {{0}};
  for (; *parts; parts++) {
    chain[1] = XXH3_128bits(*parts, strlen(*parts));
    chain[0] = XXH3_128bits(chain, sizeof chain);
  }
  return (cache_key){shelf, chain[0].high64, chain[0].low64};
}

// The XDG specification has a relative path ignored.
static const char *absolute_variable(const char *name) {
  const char *value = getenv(name);
  return value && *value == '/' ? value : NULL;
}

static bool entry_path(cache_key key, char path[static PATH_MAX]) {
  const char *chosen = absolute_variable("XDG_CACHE_HOME"), *root = chosen ? chosen : absolute_variable("HOME");
  return root && snprintf(path, PATH_MAX, "%s%s/levada/%s/%016" PRIx64 "%016" PRIx64, root, chosen ? "" : "/.cache",
                          key.shelf, key.high, key.low) < PATH_MAX;
}

static bool is_sound(cache_key key, const char *entry, size_t size_bytes) {
  if (size_bytes < sizeof(header)) return false;
  header expected = header_of(key, entry + sizeof expected, size_bytes - sizeof expected);
  return memcmp(entry, &expected, sizeof expected) == 0;
}

bool cache_load(cache_key key, char **out_data, size_t *out_size_bytes) {
  *out_data = NULL;
  *out_size_bytes = 0;
  char path[PATH_MAX], *entry = NULL;
  size_t size_bytes = 0;
  if (!entry_path(key, path) || file_read(path, LARGEST_ENTRY_BYTES, &entry, &size_bytes, NULL) != LEVADA_OK)
    return false;
  if (!is_sound(key, entry, size_bytes)) {
    free(entry);
    return false;
  }
  *out_size_bytes = size_bytes - sizeof(header);
  *out_data = memmove(entry, entry + sizeof(header), *out_size_bytes);
  return true;
}

void cache_store(cache_key key, const void *data, size_t size_bytes) {
  char path[PATH_MAX];
  if (size_bytes > LARGEST_ENTRY_BYTES - sizeof(header) || !entry_path(key, path)) return;
  char *slash = strrchr(path, '/');
  *slash = '\0';
  if (file_make_folders(path, NULL) != LEVADA_OK) return;
  *slash = '/';
  file_writer writer;
  if (file_writer_open(&writer, path, NULL) != LEVADA_OK) return;
  writer.casual = true; // The header's checksum catches a damaged entry.
  header first = header_of(key, data, size_bytes);
  fwrite(&first, sizeof first, 1, writer.stream);
  fwrite(data, 1, size_bytes, writer.stream);
  file_writer_commit(&writer, NULL);
}
