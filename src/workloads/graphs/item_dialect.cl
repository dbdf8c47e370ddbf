// A user's kernel becomes a function, which sees each chunk as a launch of one block.
#define LEVADA_KERNEL LEVADA_FUNCTION
#define LEVADA_BUFFER(type, name) LEVADA_GLOBAL type *name
#define LEVADA_OPEN(type, name) (void)name
#define LEVADA_BLOCK 0
#define LEVADA_BLOCKS 1
#define LEVADA_FOR_EACH(i, count) for (levada_u64 i = LEVADA_THREAD; i < (levada_u64)(count); i += LEVADA_THREADS)
