// Each environment's stack of frames, [envs][frames][words], with the oldest first.
typedef struct stack_shape {
  levada_u32 envs, frames, words;
} stack_shape;

// Moves one word of an environment's frames along. The observation's last word says whether its episode starts.
LEVADA_FUNCTION void stack_push(stack_shape s, LEVADA_GLOBAL const levada_u32 *observations, levada_u64 env,
                                levada_u64 word, LEVADA_GLOBAL levada_u32 *stacks) {
  LEVADA_GLOBAL const levada_u32 *frame = observations + env * (s.words + 1);
  LEVADA_GLOBAL levada_u32 *place = stacks + env * s.frames * s.words + word;
  levada_u32 newest = frame[word], kept = frame[s.words] == 0 ? ~0u : 0u;
  for (levada_u32 i = 1; i < s.frames; i++, place += s.words) *place = place[s.words] & kept;
  *place = newest;
}

#ifdef LEVADA_KERNEL
LEVADA_KERNEL void stack_frames(LEVADA_BUFFER(const levada_u32, observations), LEVADA_BUFFER(levada_u32, stacks),
                                stack_shape s) {
  LEVADA_OPEN(const levada_u32, observations);
  LEVADA_OPEN(levada_u32, stacks);
  LEVADA_FOR_EACH (i, (levada_u64)s.envs * s.words) stack_push(s, observations, i / s.words, i % s.words, stacks);
}
#endif
