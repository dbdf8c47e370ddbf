#include "engine/run/cluster/post.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/plan/cluster/spread.h"
#include "engine/run/cluster/mpi.h"
#include "engine/run/spin.h"

#include <sched.h>
#include <string.h>

enum {
  SPIN_NS = 3000000,
  CROWDED_SPIN_NS = 50000,
  BUSY_TICK_NS = 250000,    // Between the courier's rounds, while a letter is under way,
  TICK_NS = 1000000,        // while one may come,
  QUIET_TICK_NS = 10000000, // and after QUIET_NS without any.
  QUIET_NS = 2000000000,
  BEAT_NS = 1000000000,
  OVERDUE_NS = 1250000000,
  SILENT_SECONDS = 8,
  SLOWEST_NS_PER_BYTE = 1000, // A letter under way holds up the beats behind it for at most this long.
};

static const char lost[] = "the cluster has lost a node: there is no word from";

// In order.
typedef struct pile {
  letter *first, **end;
} pile;

static struct {
  pthread_mutex_t lock;      // Guards all but the atomics, and every call of MPI.
  pthread_cond_t changed[2]; // A thread that waits for results has the second, so that other letters let it sleep.
  pthread_t courier;
  mpi_library mpi;
  mpi_handle block; // Letters are counted in aligned blocks, so that one may pass 2 GiB.
  size_t rank, size;
  bool open, closing, crowded;
  pile held, leaving, arriving, inbox;
  size_t unsent_bytes;
  uint64_t topics, active_ns, beaten_ns, ticked_ns, traded_ns, link_free_ns, heard_ns[SPREAD_MAX_NODES];
  levada_error failure;
  atomic_bool halting;
  atomic_size_t halted_by;
} post = {
    PTHREAD_MUTEX_INITIALIZER, {PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER}, .size = 1, .halted_by = POST_ANY};

static void pile_add(pile *heap, letter *mail) {
  mail->next = NULL;
  *(heap->first ? heap->end : &heap->first) = mail;
  heap->end = &mail->next;
}

static letter *pile_take(pile *heap, letter **at) {
  letter *mail = *at;
  *at = mail->next;
  if (!*at) heap->end = at;
  return mail;
}

static void fail(levada_status status, const char *what, size_t peer) {
  if (post.failure.status == LEVADA_OK) levada_fail(&post.failure, status, "%s rank %zu", what, peer);
  pthread_cond_broadcast(&post.changed[0]);
  pthread_cond_broadcast(&post.changed[1]);
}

static int blocks_of(size_t size_bytes) { return (int)(1 + divide_up(size_bytes, LETTER_ALIGNMENT)); }

// The courier keeps its rounds short on a paced link, whose letters it must release.
static void deliver(letter *mail) {
  if (mail->head->kind == LETTER_HALT) atomic_store(&post.halted_by, mail->peer);
  if (mail->head->kind == LETTER_BEAT || mail->head->kind == LETTER_HALT) {
    letter_recycle(mail);
    return;
  }
  post.active_ns = clock_ns();
  if (mail->head->kind == LETTER_HALO && !post.link_free_ns) post.traded_ns = post.active_ns;
  pile_add(&post.inbox, mail);
  pthread_cond_broadcast(&post.changed[mail->head->kind == LETTER_RESULT]);
  if (mail->head->kind == LETTER_FAILURE) pthread_cond_broadcast(&post.changed[1]);
}

static void release(letter *mail, uint64_t now) {
  mail->posted_ns = now;
  if (post.mpi.send(mail->head, blocks_of(mail->head->size_bytes), post.block, (int)mail->peer, 0, post.mpi.world,
                    (mpi_handle *)&mail->request))
    fail(LEVADA_IO, "cannot send to", mail->peer);
  pile_add(&post.leaving, mail);
}

static void release_held(uint64_t now) {
  while (post.held.first && post.held.first->due_ns <= now) release(pile_take(&post.held, &post.held.first), now);
}

static bool has_landed(letter *mail) {
  int done = !mail->request;
  if (!done && post.mpi.test((mpi_handle *)&mail->request, &done, &(mpi_status){0})) {
    fail(LEVADA_IO, "lost the link to", mail->peer);
    return false;
  }
  if (done) mail->request = NULL;
  return done;
}

static void accept_offers(uint64_t now) {
  for (;;) {
    int found = 0, blocks = 0;
    mpi_handle message = NULL;
    mpi_status status = {0};
    if (post.mpi.probe(MPI_ANY, MPI_ANY, post.mpi.world, &found, &message, &status) ||
        (found && post.mpi.count(&status, post.block, &blocks)))
      fail(LEVADA_IO, "cannot receive on", post.rank);
    if (!found || blocks < 1) return;
    letter *mail = letter_create(LETTER_BEAT, 0, (size_t)(blocks - 1) * LETTER_ALIGNMENT);
    if (!mail) {
      fail(LEVADA_NO_MEMORY, "out of memory for a message from", (size_t)status.source);
      return;
    }
    mail->peer = (size_t)status.source;
    mail->posted_ns = post.heard_ns[mail->peer] = now;
    if (post.mpi.receive(mail->head, blocks, post.block, &message, (mpi_handle *)&mail->request))
      fail(LEVADA_IO, "cannot receive from", mail->peer);
    pile_add(&post.arriving, mail);
  }
}

static void move_letters(void) {
  if (!post.open || post.failure.status != LEVADA_OK) return;
  uint64_t now = clock_ns(), waiting = 0;
  release_held(now);
  accept_offers(now);
  for (letter **at = &post.leaving.first; *at;) {
    if (!has_landed(*at)) {
      at = &(*at)->next;
      continue;
    }
    post.unsent_bytes -= sizeof(letter_head) + (*at)->head->size_bytes;
    letter_recycle(pile_take(&post.leaving, at));
  }
  for (letter **at = &post.arriving.first; *at;) {
    uint64_t sender = (uint64_t)1 << (*at)->peer;
    if (has_landed(*at) && !(waiting & sender)) {
      post.heard_ns[(*at)->peer] = now;
      deliver(pile_take(&post.arriving, at));
      continue;
    }
    waiting |= sender;
    at = &(*at)->next;
  }
}

static letter *address(size_t to, letter *mail) {
  mail->peer = to;
  post.unsent_bytes += sizeof(letter_head) + mail->head->size_bytes;
  return mail;
}

// It passes the letters that are held, or a rank with a slow paced link would seem to have gone silent.
static void signal_peer(size_t to, letter_kind kind) {
  letter *mail = letter_create(kind, 0, 0);
  if (mail) release(address(to, mail), post.ticked_ns);
}

static uint64_t excuse_ns(size_t peer) {
  uint64_t bytes = 0;
  for (const letter *mail = post.arriving.first; mail; mail = mail->next)
    bytes += mail->peer == peer ? mail->room_bytes : 0;
  for (const letter *mail = post.leaving.first; mail; mail = mail->next)
    bytes += mail->peer == peer ? mail->head->size_bytes : 0;
  return size_min(bytes * SLOWEST_NS_PER_BYTE, (uint64_t)600e9);
}

static bool is_silent_for(size_t peer, uint64_t time_ns) {
  return clock_ns() - post.heard_ns[peer] > time_ns + excuse_ns(peer);
}

// Rank 0 and each of the others watch one another.
static void keep_watch(void) {
  uint64_t now = clock_ns();
  bool suspended = now - post.ticked_ns > BEAT_NS, beats = now - post.beaten_ns > BEAT_NS;
  post.ticked_ns = now;
  if (beats) post.beaten_ns = now;
  if (atomic_exchange(&post.halting, false) && post.rank) signal_peer(0, LETTER_HALT);
  for (size_t peer = !post.rank; peer < (post.rank ? 1 : post.size) && (beats || suspended); peer++) {
    if (suspended) post.heard_ns[peer] = now; // This rank was not listening.
    signal_peer(peer, LETTER_BEAT);
    if (is_silent_for(peer, (uint64_t)SILENT_SECONDS * 1000000000)) fail(LEVADA_IO, lost, peer);
  }
}

static void nap(uint64_t time_ns) {
  nanosleep(&(struct timespec){(time_t)(time_ns / 1000000000), (long)(time_ns % 1000000000)}, NULL);
}

static void *carry(void *unused) {
  (void)unused;
  pthread_mutex_lock(&post.lock);
  while (!post.closing && post.failure.status == LEVADA_OK) {
    move_letters();
    keep_watch();
    uint64_t now = post.ticked_ns, tick_ns = now - post.active_ns > QUIET_NS ? QUIET_TICK_NS : TICK_NS;
    if (post.arriving.first || (post.leaving.first && now - post.leaving.first->posted_ns < QUIET_NS))
      tick_ns = BUSY_TICK_NS;
    if (now - post.traded_ns < QUIET_TICK_NS) tick_ns = QUIET_TICK_NS / 2; // Slices look for letters at every layer.
    if (post.held.first) tick_ns = size_min(tick_ns, size_max(post.held.first->due_ns, now) - now);
    pthread_mutex_unlock(&post.lock);
    nap(tick_ns);
    pthread_mutex_lock(&post.lock);
  }
  pthread_mutex_unlock(&post.lock);
  return NULL;
}

levada_status post_open(levada_error *error) {
  TRY(mpi_open(&post.mpi, error));
  const mpi_library *mpi = &post.mpi;
  int provided = 0, rank = 0, size = 0;
  if (mpi->init_thread(NULL, NULL, MPI_SERIALIZED, &provided) || provided < MPI_SERIALIZED ||
      mpi->set_handler(mpi->world, mpi->errors_return) || mpi->rank(mpi->world, &rank) ||
      mpi->size(mpi->world, &size) || mpi->contiguous(LETTER_ALIGNMENT, mpi->byte, &post.block) ||
      mpi->commit(&post.block))
    return levada_fail(error, LEVADA_DEVICE, "Open MPI did not start");
  if (size > SPREAD_MAX_NODES)
    return levada_fail(error, LEVADA_INVALID, "a cluster of %d ranks: expected at most %d", size, SPREAD_MAX_NODES);
  post.rank = (size_t)rank;
  post.size = (size_t)size;
  post.active_ns = clock_ns();
  post.open = true;
  int cause = thread_start(&post.courier, carry, NULL);
  post.open = !cause;
  return cause ? levada_fail(error, LEVADA_NO_MEMORY, "cannot start a thread: %s", strerror(cause)) : LEVADA_OK;
}

void post_close(void) {
  post_discard((post_filter){UINT32_MAX, POST_ANY});
  if (post.open) {
    post_drain(0);
    pthread_mutex_lock(&post.lock);
    post.closing = true;
    pthread_mutex_unlock(&post.lock);
    pthread_join(post.courier, NULL);
    post.open = false;
    if (post.failure.status == LEVADA_OK) post.mpi.finalize();
    post.size = 1;
  }
  letters_trim();
}

size_t post_rank(void) { return post.rank; }
size_t post_size(void) { return post.size; }

uint64_t post_topic(void) {
  pthread_mutex_lock(&post.lock);
  uint64_t topic = ++post.topics;
  pthread_mutex_unlock(&post.lock);
  return topic;
}

void post_send_paced(size_t to, letter *mail, const platform_link *link) {
  pthread_mutex_lock(&post.lock);
  post.active_ns = clock_ns();
  if (!mail || mail->failed) fail(LEVADA_NO_MEMORY, "out of memory for a message to", to);
  if (!mail || post.failure.status != LEVADA_OK) {
    letter_destroy(mail);
  } else if (to == post.rank) {
    mail->peer = to;
    mail->read_bytes = 0;
    deliver(mail);
  } else {
    if (link && link->bytes_per_ns > 0) {
      post.link_free_ns =
          size_max(post.link_free_ns, post.active_ns) + (uint64_t)((double)mail->head->size_bytes / link->bytes_per_ns);
      mail->due_ns = post.link_free_ns + (uint64_t)link->latency_ns;
    }
    pile_add(&post.held, address(to, mail));
    move_letters();
  }
  pthread_mutex_unlock(&post.lock);
}

void post_send(size_t to, letter *mail) { post_send_paced(to, mail, NULL); }

// Waits a little, with the lock held before and after. Short waits spin, and longer ones sleep for longer.
static void bide(uint64_t waited_ns, uint64_t left_ns, post_haste haste, bool for_results) {
  if (haste == POST_EAGER && waited_ns < (post.crowded ? CROWDED_SPIN_NS : SPIN_NS)) {
    pthread_mutex_unlock(&post.lock);
    sched_yield();
    pthread_mutex_lock(&post.lock);
    return;
  }
  bool polls = haste == POST_EAGER && post.open && waited_ns < (uint64_t)100 * TICK_NS;
  uint64_t until = clock_ns() + size_min(left_ns, polls ? size_min(waited_ns / 8, BUSY_TICK_NS) : QUIET_NS);
  pthread_cond_clockwait(&post.changed[for_results], &post.lock, CLOCK_MONOTONIC,
                         &(struct timespec){(time_t)(until / 1000000000), (long)(until % 1000000000)});
}

void post_drain(size_t most_bytes) {
  uint64_t begin_ns = clock_ns();
  pthread_mutex_lock(&post.lock);
  for (move_letters(); post.unsent_bytes > most_bytes && post.failure.status == LEVADA_OK; move_letters())
    bide(clock_ns() - begin_ns, TICK_NS, POST_EAGER, false);
  pthread_mutex_unlock(&post.lock);
}

static bool is_leaving(letter_kind kind) {
  for (const letter *mail = post.leaving.first; mail; mail = mail->next)
    if (mail->head->kind == kind) return true;
  return false;
}

void post_see_off(letter_kind kind, uint64_t patience_ns) {
  uint64_t begin_ns = clock_ns();
  pthread_mutex_lock(&post.lock);
  for (uint64_t waited_ns = 0; is_leaving(kind) && post.failure.status == LEVADA_OK && waited_ns < patience_ns;
       waited_ns = clock_ns() - begin_ns) {
    move_letters();
    if (is_leaving(kind)) bide(waited_ns, patience_ns - waited_ns, POST_EAGER, false);
  }
  pthread_mutex_unlock(&post.lock);
}

static letter **find(post_filter filter) {
  letter **at = &post.inbox.first;
  while (*at &&
         !((filter.kinds & letter_bit((*at)->head->kind)) && (filter.from == POST_ANY || filter.from == (*at)->peer) &&
           (!filter.topic || filter.topic == (*at)->head->topic)))
    at = &(*at)->next;
  return at;
}

letter *post_receive(post_filter filter, uint64_t patience_ns, post_haste haste) {
  uint64_t begin_ns = clock_ns();
  letter *mail = NULL;
  pthread_mutex_lock(&post.lock);
  for (uint64_t waited_ns = 0; post.failure.status == LEVADA_OK; waited_ns = clock_ns() - begin_ns) {
    if (!*find(filter)) move_letters();
    letter **at = find(filter);
    if (*at) mail = pile_take(&post.inbox, at);
    if (mail || waited_ns >= patience_ns) break;
    bide(waited_ns, patience_ns - waited_ns, haste, filter.kinds & letter_bit(LETTER_RESULT));
  }
  pthread_mutex_unlock(&post.lock);
  return mail;
}

bool post_holds(post_filter filter) {
  pthread_mutex_lock(&post.lock);
  bool found = *find(filter) != NULL;
  pthread_mutex_unlock(&post.lock);
  return found;
}

void post_discard(post_filter filter) {
  pthread_mutex_lock(&post.lock);
  for (letter **at = find(filter); *at; at = find(filter)) letter_recycle(pile_take(&post.inbox, at));
  pthread_mutex_unlock(&post.lock);
}

levada_status post_status(levada_error *error) {
  pthread_mutex_lock(&post.lock);
  levada_status status = post.failure.status;
  if (status != LEVADA_OK && error) *error = post.failure;
  pthread_mutex_unlock(&post.lock);
  return status;
}

bool post_is_overdue(size_t rank) {
  pthread_mutex_lock(&post.lock);
  move_letters();
  bool overdue = is_silent_for(rank, OVERDUE_NS);
  pthread_mutex_unlock(&post.lock);
  return overdue;
}

void post_abandon(size_t silent_rank) {
  pthread_mutex_lock(&post.lock);
  fail(LEVADA_IO, lost, silent_rank);
  pthread_mutex_unlock(&post.lock);
}

void post_halt(void) { atomic_store(&post.halting, true); }
size_t post_halted_by(void) { return atomic_load(&post.halted_by); }

void post_set_crowded(bool crowded) {
  pthread_mutex_lock(&post.lock);
  post.crowded = crowded;
  pthread_mutex_unlock(&post.lock);
}

void post_complain(uint64_t topic, const levada_error *cause) {
  letter *mail = letter_create(LETTER_FAILURE, topic, sizeof *cause);
  letter_write(mail, cause, sizeof *cause);
  post_send(0, mail);
}

levada_status post_take_failure(letter *mail, levada_error *error) {
  const levada_error *cause = letter_read(mail, sizeof *cause);
  levada_status status = cause && cause->status != LEVADA_OK ? cause->status : LEVADA_FAILED;
  levada_fail(error, status, "rank %zu: %s", mail->peer, cause ? cause->message : "it failed");
  letter_recycle(mail);
  return status;
}

levada_status post_await(size_t from, uint64_t topic, letter **out_reply, levada_error *error) {
  post_filter filter = {letter_bit(LETTER_REPLY) | letter_bit(LETTER_FAILURE), from, topic};
  letter *mail = NULL;
  while (!mail) {
    mail = post_receive(filter, UINT64_MAX, from == post.rank ? POST_CALM : POST_EAGER);
    if (!mail) TRY(post_status(error));
  }
  if (mail->head->kind == LETTER_FAILURE) return post_take_failure(mail, error);
  if (out_reply)
    *out_reply = mail;
  else
    letter_recycle(mail);
  return LEVADA_OK;
}
