// A multiprocessor takes in about 50 bytes a cycle, which bounds a wide product in rows.cl. So where the device has
// clusters, two blocks carry the same samples, each computes half of such a product, and they swap the results.
// Of twin networks each block takes one whole, and they swap only at the end.

#define PAIR_EITHER(first, second) (LEVADA_BLOCK % 2 ? (second) : (first))

#if ROWS_BLOCKS == 2
#define PAIR_OF_BLOCKS __cluster_dims__(2, 1, 1)

LEVADA_FUNCTION unsigned pair_own(const void *shared) { return (unsigned)__cvta_generic_to_shared(shared); }

LEVADA_FUNCTION unsigned pair_other(const void *shared) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(pair_own(shared)), "r"(1 - LEVADA_BLOCK % 2));
  return address;
}

// Swaps use the two mailboxes, and two buffers, in turn. Neither block can get two swaps ahead of the other.
LEVADA_FUNCTION void pair_open(levada_u64 *mailboxes) {
  if (LEVADA_THREAD < 2)
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(pair_own(mailboxes + LEVADA_THREAD)));
  asm volatile("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::
                   : "memory");
}

LEVADA_FUNCTION void pair_send(levada_u64 *mailboxes, int swap, float *place, float value) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];" ::"r"(pair_other(place)),
      "r"(__float_as_uint(value)), "r"(pair_other(mailboxes + swap % 2))
      : "memory");
}

LEVADA_FUNCTION void pair_receive(levada_u64 *mailboxes, int swap, int floats) {
  unsigned mailbox = pair_own(mailboxes + swap % 2), done = 0;
  if (LEVADA_THREAD == 0)
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(mailbox), "r"(4 * floats) : "memory");
  while (!done)
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
        : "=r"(done)
        : "r"(mailbox), "r"(swap / 2 % 2)
        : "memory");
}
#else
#define PAIR_OF_BLOCKS
#define pair_open(mailboxes)
#define pair_send(mailboxes, swap, place, value)
#define pair_receive(mailboxes, swap, floats)
#endif
