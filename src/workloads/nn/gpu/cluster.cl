// Where the device has clusters, CLUSTER_BLOCKS blocks carry the same samples and share out the wide products, since a
// multiprocessor takes in only about 50 bytes a cycle. They swap results by writing to each other's shared memory.

#define CLUSTER_RANK ((int)((unsigned)LEVADA_BLOCK % CLUSTER_BLOCKS))
#define CLUSTER_NUMBER ((int)((unsigned)LEVADA_BLOCK / CLUSTER_BLOCKS))

// One thing in a cluster's first half, and another in its second.
#define CLUSTER_EITHER(first, second) (CLUSTER_RANK < CLUSTER_BLOCKS / 2 ? (first) : (second))

#if CLUSTER_BLOCKS > 1
#define CLUSTERED __cluster_dims__(CLUSTER_BLOCKS, 1, 1)

LEVADA_FUNCTION unsigned cluster_own(const void *shared) { return (unsigned)__cvta_generic_to_shared(shared); }

LEVADA_FUNCTION unsigned cluster_place(const void *shared, int rank) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(cluster_own(shared)), "r"(rank));
  return address;
}

// The halves of a barrier for the whole cluster, which orders no memory.
LEVADA_FUNCTION void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
LEVADA_FUNCTION void cluster_meet() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// A mailbox counts the bytes that arrive. Swaps use the first two, and two buffers, in turn: no block can get two swaps
// ahead of another. The other two are for a block's bulk copies. The blocks must meet before they send.
LEVADA_FUNCTION void cluster_open(levada_u64 *mailboxes) {
  if (LEVADA_THREAD < 4)
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(cluster_own(mailboxes + LEVADA_THREAD)));
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  cluster_arrive();
}

LEVADA_FUNCTION void cluster_expect(levada_u64 *mailbox, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(cluster_own(mailbox)), "r"(bytes)
               : "memory");
}

// Waits for a mailbox's delivery number `turn`. That lies in this block's own memory, so the L1 cache may stay.
LEVADA_FUNCTION void cluster_await(levada_u64 *mailbox, int turn) {
  for (unsigned done = 0; !done;)
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done)
                 : "r"(cluster_own(mailbox)), "r"(turn % 2)
                 : "memory");
}

// One thread starts a copy from global memory. Both places and the size are multiples of 16 bytes.
LEVADA_FUNCTION void cluster_copy(levada_u64 *mailbox, float *to, const float *from, int floats) {
  cluster_expect(mailbox, 4 * floats);
  if (floats > 0)
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                     cluster_own(to)),
                 "l"(__cvta_generic_to_global(from)), "r"(4 * floats), "r"(cluster_own(mailbox))
                 : "memory");
}

// The same for `blocks` neighbours that all want that copy and have room for it. Each reads a part for them all.
LEVADA_FUNCTION void cluster_copy_together(levada_u64 *mailbox, float *to, const float *from, int floats, int blocks) {
  int share = (floats + 32 * blocks - 1) / (32 * blocks) * 32, first = CLUSTER_RANK % blocks * share;
  unsigned short ranks = ((1 << blocks) - 1) << CLUSTER_RANK / blocks * blocks;
  cluster_expect(mailbox, 4 * floats);
  if (first < floats)
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], %2, "
                 "[%3], %4;" ::"r"(cluster_own(to + first)),
                 "l"(__cvta_generic_to_global(from + first)), "r"(4 * min(share, floats - first)),
                 "r"(cluster_own(mailbox)), "h"(ranks)
                 : "memory");
}

LEVADA_FUNCTION void cluster_send(levada_u64 *mailboxes, int swap, int rank, float *place, float value) {
  unsigned to = cluster_place(place, rank), mailbox = cluster_place(mailboxes + swap % 2, rank);
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];" ::"r"(to), "f"(value),
               "r"(mailbox)
               : "memory");
}

LEVADA_FUNCTION void cluster_send4(levada_u64 *mailboxes, int swap, int rank, void *place, uint4 words) {
  unsigned to = cluster_place(place, rank), mailbox = cluster_place(mailboxes + swap % 2, rank);
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1,%2,%3,%4}, [%5];" ::"r"(to),
               "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w), "r"(mailbox)
               : "memory");
}

// Waits until so many words have come, from all the senders together.
LEVADA_FUNCTION void cluster_receive(levada_u64 *mailboxes, int swap, int words) {
  if (LEVADA_THREAD == 0) cluster_expect(mailboxes + swap % 2, 4 * words);
  cluster_await(mailboxes + swap % 2, swap / 2);
}
#else
#define CLUSTERED
#define cluster_open(mailboxes)
#define cluster_meet()
#define cluster_send(mailboxes, swap, rank, place, value)
#define cluster_receive(mailboxes, swap, words)
#endif
