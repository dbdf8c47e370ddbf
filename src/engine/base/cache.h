// Results kept on disk between runs, under $XDG_CACHE_HOME/levada or else ~/.cache/levada. A cache only saves time, so
// nothing here fails: an entry that is damaged or cannot be written is a miss. Threads and processes may share it.
#ifndef LEVADA_BASE_CACHE_H
#define LEVADA_BASE_CACHE_H

#include <levada/status.h>

typedef struct cache_key {
  const char *shelf; // The subfolder, such as "cuda".
  uint64_t high, low;
} cache_key;

// `parts` is the null-terminated list of all that the result depends on.
cache_key cache_key_of(const char *shelf, const char *const *parts);

// On a hit the caller frees `*out_data`; on a miss it is null.
bool cache_load(cache_key key, char **out_data, size_t *out_size_bytes);
void cache_store(cache_key key, const void *data, size_t size_bytes);

#endif
