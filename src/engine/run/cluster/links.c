#include "engine/run/cluster/links.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/run/cluster/post.h"

#include <math.h>
#include <string.h>

// A shaped link lets a first burst through at once, so the size grows until a trip is long.
enum { SMALL_TRIPS = 6, LARGE_TRIPS = 3, FIRST_BYTES = 64 << 10, MOST_BYTES = 1 << 20, LONG_TRIP_NS = 20000000 };

static levada_status time_trip(size_t rank, size_t size_bytes, double *out_ns, int64_t *out_offset_ns,
                               levada_error *error) {
  uint64_t topic = post_topic();
  letter *mail = letter_create(LETTER_PING, topic, size_bytes);
  void *filling = letter_extend(mail, size_bytes);
  if (filling) memset(filling, 1, size_bytes);
  uint64_t begin_ns = clock_ns();
  post_send(rank, mail);
  TRY(post_await(rank, topic, &mail, error));
  uint64_t trip_ns = clock_ns() - begin_ns;
  const uint64_t *there_ns = letter_read(mail, sizeof *there_ns);
  if ((double)trip_ns < *out_ns && there_ns && out_offset_ns)
    *out_offset_ns = (int64_t)(*there_ns - (begin_ns + trip_ns / 2));
  *out_ns = fmin(*out_ns, (double)trip_ns);
  letter_recycle(mail);
  return LEVADA_OK;
}

levada_status link_measure(size_t rank, platform_link *out_link, int64_t *out_offset_ns, levada_error *error) {
  double small_ns = INFINITY, large_ns = 0;
  for (size_t trip = 0; trip < SMALL_TRIPS; trip++) TRY(time_trip(rank, 0, &small_ns, out_offset_ns, error));
  size_t size_bytes = FIRST_BYTES / 4;
  while (size_bytes < MOST_BYTES && large_ns - small_ns < LONG_TRIP_NS) {
    size_bytes *= 4;
    large_ns = INFINITY;
    for (size_t trip = 0; trip < LARGE_TRIPS; trip++) TRY(time_trip(rank, size_bytes, &large_ns, NULL, error));
  }
  *out_link = (platform_link){small_ns / 2, 0, (double)size_bytes / fmax(large_ns - small_ns, large_ns / 10)};
  return LEVADA_OK;
}
