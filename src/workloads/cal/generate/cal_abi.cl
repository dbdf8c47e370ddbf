// What the library and the code that it generates for the CPU agree on. Both compile this file as C.
#ifndef LEVADA_CAL_ABI
#define LEVADA_CAL_ABI

// An argument or the result of a native function.
typedef struct cal_operand {
  union {
    __INT64_TYPE__ integer; // Also a truth.
    double real;
    const char *string;
    void *list; // Its elements have the container that the formal declares.
  };
  __UINT64_TYPE__ size_bytes; // Of the list that was passed, which may be shorter than the formal.
} cal_operand;

// Calls a C function as the CAL declaration describes it. The result replaces `operands[0]`.
typedef void cal_thunk(void *function, cal_operand *operands);

typedef struct cal_span {
  void *data;
  __SIZE_TYPE__ count, moved;
} cal_span;

// What `run` answers. From CAL_BLOCKED on, the excess is the port that is full.
enum { CAL_BUSY, CAL_STARVED, CAL_FINAL, CAL_BLOCKED };

// The site of a fault that is only a request to stop.
enum { CAL_STOPPED = -1 };

// The library's side of a lone actor. `fail` never returns, and the others need not.
typedef struct cal_host {
  const volatile char *stop;
  const char *floor; // Recursion must keep the stack above it.
  void (*fail)(struct cal_host *host, int site, long long value, long long length);
  void (*native)(struct cal_host *host, int index, cal_thunk *thunk, cal_operand *operands);
  void (*print)(struct cal_host *host, int container, cal_operand piece);
} cal_host;

typedef struct cal_entry {
  __SIZE_TYPE__ state_bytes;
  // A lone actor's. Its state starts as zeros, and its first `int` is the state of its schedule.
  void (*start)(cal_host *host, void *state, cal_span *spans);
  int (*run)(cal_host *host, void *state, cal_span *spans);
  // A group's, as in cal_group.cl.
  void (*begin)(const volatile char *stop, void *state, long long *report);
  void (*resume)(const volatile char *stop, void *state, void *const *ports, long long *report);
  int (*slice)(const volatile char *stop, const void *start, void *end, void *const *ports, int first, int last,
               int *counts);
} cal_entry;

#endif
