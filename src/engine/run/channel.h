// The memory of a channel, and the host's access to its tokens between runs.
#ifndef LEVADA_RUN_CHANNEL_H
#define LEVADA_RUN_CHANNEL_H

#include "engine/run/runtime.h"

// Allocates the channel and joins the endpoints to it. The actors and arenas must exist. Call channel_deinit also
// after a failure.
levada_status channel_init(channel *self, levada_job *job, levada_error *error);
void channel_deinit(channel *self);

// Between runs, for a ring without crossings of which some ends have since moved to an accelerator: makes a larger one
// with the same tokens, and its crossings. A failure leaves the ring as it was.
levada_status channel_enlarge(channel *self, levada_job *job, levada_error *error);

// Makes these the tokens that wait for every reader. Without a ring, `count` is the channel's initial count.
levada_status channel_fill(channel *self, const void *tokens, size_t count, levada_error *error);

// The tokens that wait for one reader, and for the reader who is furthest behind.
size_t channel_waiting(const channel *self, size_t reader);
size_t channel_held(const channel *self);

// Copies out channel_held tokens.
levada_status channel_read(const channel *self, void *out_tokens, levada_error *error);

// Puts in the initial tokens.
levada_status channel_prime(channel *self, levada_error *error);

// Makes every waiting token of a view show the view as it now stands.
levada_status channel_refresh_view(channel *self, levada_error *error);

// Waits for the site's queue, if it has one.
levada_status site_read(void *to, const site *from, size_t size_bytes, levada_error *error);

static inline levada_memory site_memory(const site *place, size_t offset_bytes) {
  return (levada_memory){place->memory.buffer, place->memory.offset_bytes + offset_bytes};
}

#endif
