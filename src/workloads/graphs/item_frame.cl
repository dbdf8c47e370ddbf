// The kernel that calls a user's: a block for each firing. Before this text, LEVADA_PORTS(X) is defined as
// X(number, is_input, item_bytes) for each port, the inputs first, and LEVADA_PORT_COUNT as their count.
#define LEVADA_PORT_PARAMETER(n, is_input, item_bytes) LEVADA_BUFFER(levada_u8, tokens##n), levada_u64 token_bytes##n,

// Fault 2n says that port n stops within an item, and 2n + 1 that it has another count than port 0.
#define LEVADA_PORT_OPEN(n, is_input, item_bytes)                                                                      \
  {                                                                                                                    \
    LEVADA_OPEN(levada_u8, tokens##n);                                                                                 \
    LEVADA_GLOBAL levada_u64 *size = (LEVADA_GLOBAL levada_u64 *)(tokens##n + LEVADA_BLOCK * token_bytes##n);          \
    items[n] = (LEVADA_GLOBAL levada_u8 *)(size + 1);                                                                  \
    if (is_input) {                                                                                                    \
      if (n == 0) count = *size / item_bytes;                                                                          \
      bool cut = *size % item_bytes != 0 || *size > token_bytes##n - 8;                                                \
      if (cut || *size / item_bytes != count) {                                                                        \
        if (LEVADA_THREAD == 0 && sound) faults[2 * n + (cut ? 0 : 1)] = 1;                                            \
        sound = false;                                                                                                 \
      }                                                                                                                \
    } else if (LEVADA_THREAD == 0) {                                                                                   \
      *size = sound ? count * item_bytes : 0;                                                                          \
    }                                                                                                                  \
  }

LEVADA_FUNCTION void levada_call(LEVADA_GLOBAL levada_u8 *const *levada_items, levada_u64 levada_count);

LEVADA_KERNEL_OF(LEVADA_FRAME_THREADS)
void levada_frame(LEVADA_PORTS(LEVADA_PORT_PARAMETER) LEVADA_BUFFER(levada_u32, faults)) {
  LEVADA_OPEN(levada_u32, faults);
  LEVADA_GLOBAL levada_u8 *items[LEVADA_PORT_COUNT];
  levada_u64 count = 0;
  bool sound = true;
  LEVADA_PORTS(LEVADA_PORT_OPEN)
  levada_call(items, sound ? count : 0);
}

#undef LEVADA_KERNEL
#undef LEVADA_BUFFER
#undef LEVADA_OPEN
#undef LEVADA_BLOCK
#undef LEVADA_BLOCKS
#undef LEVADA_FOR_EACH
