// Carrying letters between the ranks of this process's cluster. Any thread may send and receive. Letters from one rank
// to another arrive in order, and one for this rank is not copied. A thread of the post's keeps them moving while the
// others compute, and notices a rank that has gone silent. Without a launcher, the cluster is this process alone.
#ifndef LEVADA_RUN_CLUSTER_POST_H
#define LEVADA_RUN_CLUSTER_POST_H

#include "engine/plan/platform.h"
#include "engine/run/cluster/letter.h"

#define POST_ANY SIZE_MAX

// Starts MPI. It can be done once in a process.
levada_status post_open(levada_error *error);
// Waits for every rank, unless the post has failed.
void post_close(void);

size_t post_rank(void);
size_t post_size(void);

// A topic that no letter has had. For rank 0.
uint64_t post_topic(void);

// Takes the letter, and returns at once. One that is null or has failed makes the post fail.
void post_send(size_t to, letter *mail);

// As post_send, but holds the letter back until a link of that speed would have delivered it. `link` may be null.
void post_send_paced(size_t to, letter *mail, const platform_link *link);

// Returns when at most `most_bytes` are still to leave, or the post has failed.
void post_drain(size_t most_bytes);

// Waits for the letters of a kind that MPI is sending, which may move only while this rank attends to them.
void post_see_off(letter_kind kind, uint64_t patience_ns);

typedef struct post_filter {
  uint32_t kinds;
  size_t from;    // Or POST_ANY.
  uint64_t topic; // Or 0 for any.
} post_filter;

typedef enum post_haste {
  POST_CALM,  // Another thread needs this core, so it sleeps.
  POST_EAGER, // It spins for a while first.
} post_haste;

// The oldest letter that passes, which the caller recycles; null after `patience_ns`, or once the post has failed.
letter *post_receive(post_filter filter, uint64_t patience_ns, post_haste haste);
bool post_holds(post_filter filter);
void post_discard(post_filter filter);

// LEVADA_OK, or why the cluster cannot go on. That is for good.
levada_status post_status(levada_error *error);

// On rank 0, whether another rank has missed the sign of life that it sends every second, however busy it is.
bool post_is_overdue(size_t rank);

// Makes the post fail, so that nothing waits for other ranks any more.
void post_abandon(size_t silent_rank);

// Asks rank 0 to stop its job. Safe in a signal handler.
void post_halt(void);
// On rank 0, the rank that asked; else POST_ANY.
size_t post_halted_by(void);

// Tells whether this rank shares its cores with others, so that spinning would only delay them.
void post_set_crowded(bool crowded);

// Sends a levada_error to rank 0, as a LETTER_FAILURE.
void post_complain(uint64_t topic, const levada_error *cause);

// Waits for the LETTER_REPLY of a rank, and turns its LETTER_FAILURE into a failure that names it. `out_reply` may be
// null.
levada_status post_await(size_t from, uint64_t topic, letter **out_reply, levada_error *error);

// The failure that a LETTER_FAILURE holds. Recycles the letter.
levada_status post_take_failure(letter *mail, levada_error *error);

#endif
