#include "engine/run/endpoint.h"

#include "engine/run/crossing.h"

#include <string.h>

levada_status endpoint_show(endpoint *point, size_t count, levada_span *span) {
  span->count = count;
  if (point->port->kind == LEVADA_VIEW) {
    span->data = point->channel->view.host;
    span->memory = point->channel->view.memory;
  } else if (point->crossing) {
    return crossing_show(point->crossing, count, &span->memory);
  } else {
    span->data = ring_at(point->ring, point->end);
  }
  return LEVADA_OK;
}

levada_status endpoint_move(endpoint *point, size_t count) {
  if (!count) return LEVADA_OK;
  if (point->crossing) return crossing_move(point->crossing, count);
  size_t token_bytes = point->ring->token_bytes;
  for (size_t i = 0; point->port->kind == LEVADA_VIEW && point->ring->reader_count && i < count; i++)
    memcpy(ring_at(point->ring, point->end) + i * token_bytes, point->channel->view.host, token_bytes);
  ring_advance(point->ring, point->end, count);
  return LEVADA_OK;
}

void endpoint_close(endpoint *point) {
  if (point->in_flight)
    point->crossing->closing = true;
  else
    ring_close(point->end);
}
