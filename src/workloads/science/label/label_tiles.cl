// Connected components by union-find. A node is a run of ones within a 32-bit word, and is named 16 * word + its place
// among the word's runs. Names rise in row order and a parent is less than its child, so a root is its component's
// first run. A block joins the runs of a tile in shared memory; then the seams between tiles are joined.
//
// Threads read and shorten paths while others change them. That is safe: whatever a node has once pointed at is in its
// component and is less than it. With atomics no join is lost. Without them one may overwrite another, so the joins are
// repeated until a pass finds nothing to do. A thread that sees its join lost tries again at once, so passes are few.

#define THREADS 256
#define TILE_WORDS 8
#define TILE_ROWS 32
#define SEAM_PARTS 8

typedef struct tiles_grid {
  levada_u32 height, width, rows, row_words, words, diagonal;
} tiles_grid;

// The first runs of all the words lie together, then the second ones, so that threads in a row reach entries in a row.
#define PLACE(node, words) (((node)&15) * (words) + ((node) >> 4))

LEVADA_FUNCTION levada_u32 starts_of(levada_u32 word) { return word & ~(word << 1); }
LEVADA_FUNCTION levada_u32 through_lowest(levada_u32 bits) { return bits ^ (bits - 1); }

// The last run of a word that starts among the bits `passed`.
LEVADA_FUNCTION levada_u32 run_at(levada_u32 index, levada_u32 word, levada_u32 passed) {
  return 16 * index + levada_count_ones(starts_of(word) & passed) - 1;
}

// A word, and its neighbours that come before it.
typedef struct corner {
  levada_u32 index, row_words;
  levada_u32 own, above, left, above_left;
} corner;

// A bit for each pair of runs that touch, where the later of them starts. Runs touch by a corner if they overlap once
// each is a pixel longer.
LEVADA_FUNCTION levada_u32 contacts_above(corner at, levada_u32 diagonal) {
  return (starts_of(at.own) & (at.above | at.above << diagonal)) |
         (starts_of(at.above) & (at.own | at.own << diagonal));
}

// The one join, if any, that is needed across the word's left side.
LEVADA_FUNCTION bool contact_left(corner at, levada_u32 diagonal, levada_u32 *a, levada_u32 *b) {
  bool own = at.own & 1, above = at.above & 1, left = at.left >> 31, above_left = at.above_left >> 31;
  *a = 16 * (own ? at.index : at.index - at.row_words);
  *b = left ? run_at(at.index - 1, at.left, ~0U) : run_at(at.index - at.row_words - 1, at.above_left, ~0U);
  if (own && left) return !(above && above_left);
  return diagonal && (own ? above_left && !above : left && above && !above_left);
}

// Hangs `most` under `least`, and gives what must still be joined to `least`.
#ifdef LEVADA_ATOMICS
#define HANG(space, entry, most, least) levada_atomic_min((space levada_u32 *)(entry), least)
#else
#define HANG(space, entry, most, least) (*(entry) = (least), (most))
#endif

// find_NAME halves the path as it goes. join_NAME tells whether the nodes were apart.
#define DEFINE_FOREST(name, space)                                                                                     \
  LEVADA_FUNCTION levada_u32 find_##name(volatile space levada_u32 *parents, levada_u32 words, levada_u32 node) {      \
    levada_u32 parent = parents[PLACE(node, words)];                                                                   \
    while (parent != node) {                                                                                           \
      levada_u32 next = parents[PLACE(parent, words)];                                                                 \
      if (next == parent) return parent;                                                                               \
      parents[PLACE(node, words)] = next;                                                                              \
      node = next;                                                                                                     \
      parent = parents[PLACE(node, words)];                                                                            \
    }                                                                                                                  \
    return node;                                                                                                       \
  }                                                                                                                    \
  LEVADA_FUNCTION bool join_##name(volatile space levada_u32 *parents, levada_u32 words, levada_u32 a, levada_u32 b) { \
    bool apart = false;                                                                                                \
    while (a != b) {                                                                                                   \
      a = find_##name(parents, words, a);                                                                              \
      b = find_##name(parents, words, b);                                                                              \
      if (a == b) break;                                                                                               \
      levada_u32 least = a < b ? a : b, most = a < b ? b : a;                                                          \
      apart = true;                                                                                                    \
      a = HANG(space, parents + PLACE(most, words), most, least);                                                      \
      b = SURE && a == most ? a : least;                                                                               \
    }                                                                                                                  \
    return apart;                                                                                                      \
  }
#ifdef LEVADA_ATOMICS
#define SURE 1
#else
#define SURE 0
#endif
DEFINE_FOREST(near, LEVADA_LOCAL)
DEFINE_FOREST(far, LEVADA_GLOBAL)

LEVADA_FUNCTION bool join_in_tile(LEVADA_LOCAL levada_u32 *nodes, corner at, levada_u32 diagonal) {
  levada_u32 a, b;
  bool apart = contact_left(at, diagonal, &a, &b) && join_near(nodes, THREADS, a, b);
  for (levada_u32 contacts = contacts_above(at, diagonal); contacts; contacts &= contacts - 1) {
    levada_u32 passed = through_lowest(contacts);
    if (join_near(nodes, THREADS, run_at(at.index, at.own, passed), run_at(at.index - TILE_WORDS, at.above, passed)))
      apart = true;
  }
  return apart;
}

// Points each run at its root within the tile, and notes those roots. A tile may span frames, which it keeps apart.
LEVADA_KERNEL_OF(THREADS)
void link_tiles(tiles_grid grid, LEVADA_BUFFER(const levada_u32, bits), LEVADA_BUFFER(levada_u32, parents),
                LEVADA_BUFFER(levada_u32, roots)) {
  LEVADA_OPEN(const levada_u32, bits);
  LEVADA_OPEN(levada_u32, parents);
  LEVADA_OPEN(levada_u32, roots);
  LEVADA_SHARED levada_u32 nodes[16 * THREADS];
  LEVADA_SHARED levada_u32 words[THREADS];
  levada_u32 thread = LEVADA_THREAD, across = (grid.row_words + TILE_WORDS - 1) / TILE_WORDS;
  levada_u32 top = LEVADA_BLOCK / across * TILE_ROWS, side = LEVADA_BLOCK % across * TILE_WORDS;
  levada_u32 y = top + thread / TILE_WORDS, x = side + thread % TILE_WORDS, index = y * grid.row_words + x;
  bool inside = y < grid.rows && x < grid.row_words;
  levada_u32 own = inside ? bits[index] : 0, runs = levada_count_ones(starts_of(own));
  words[thread] = own;
  for (levada_u32 k = 0; k < runs; k++) nodes[k * THREADS + thread] = 16 * thread + k;
  LEVADA_BARRIER();

  bool has_above = y > top && y % grid.height, has_left = x > side;
  corner at = {thread,
               TILE_WORDS,
               own,
               has_above ? words[thread - TILE_WORDS] : 0,
               has_left ? words[thread - 1] : 0,
               has_above && has_left ? words[thread - TILE_WORDS - 1] : 0};
#ifdef LEVADA_ATOMICS
  join_in_tile(nodes, at, grid.diagonal);
  LEVADA_BARRIER();
#else
  LEVADA_SHARED levada_u32 busy[1];
  bool again;
  do {
    if (thread == 0) busy[0] = 0;
    LEVADA_BARRIER();
    if (join_in_tile(nodes, at, grid.diagonal)) busy[0] = 1;
    LEVADA_BARRIER();
    again = busy[0];
    LEVADA_BARRIER();
  } while (again);
#endif

  levada_u32 own_roots = 0;
  for (levada_u32 k = 0; k < runs; k++) {
    levada_u32 root = find_near(nodes, THREADS, 16 * thread + k), owner = root >> 4;
    own_roots |= (levada_u32)(root == 16 * thread + k) << k;
    parents[k * grid.words + index] =
        16 * ((top + owner / TILE_WORDS) * grid.row_words + side + owner % TILE_WORDS) + (root & 15);
  }
  if (inside) roots[index] = own_roots;
}

// Starts from the parents, so that only the tiles' roots ever change: nothing would mend a lost link within a tile.
LEVADA_FUNCTION bool join_tiles(volatile LEVADA_GLOBAL levada_u32 *parents, levada_u32 words, levada_u32 a,
                                levada_u32 b) {
  return join_far(parents, words, parents[PLACE(a, words)], parents[PLACE(b, words)]);
}

// The first `level` threads share the words of the tiles' top rows, and the rest take those of their left columns.
LEVADA_KERNEL_OF(THREADS)
void join_seams(tiles_grid grid, LEVADA_BUFFER(const levada_u32, bits), LEVADA_BUFFER(levada_u32, parents),
                LEVADA_BUFFER(levada_u32, again), levada_u32 level, levada_u32 all) {
  LEVADA_OPEN(const levada_u32, bits);
  LEVADA_OPEN(levada_u32, parents);
  LEVADA_OPEN(levada_u32, again);
  levada_u32 item = LEVADA_BLOCK * THREADS + LEVADA_THREAD, x, y, part = 0, share = 0;
  if (item >= all) return;
  if (item < level) {
    part = item % SEAM_PARTS;
    share = ((1U << 32 / SEAM_PARTS) - 1) << part * (32 / SEAM_PARTS);
    x = item / SEAM_PARTS % grid.row_words;
    y = (item / SEAM_PARTS / grid.row_words + 1) * TILE_ROWS;
  } else {
    x = ((item - level) / grid.rows + 1) * TILE_WORDS;
    y = (item - level) % grid.rows;
  }
  levada_u32 index = y * grid.row_words + x, a, b;
  bool has_above = y % grid.height, has_left = x && !part;
  corner at = {index,
               grid.row_words,
               bits[index],
               has_above ? bits[index - grid.row_words] : 0,
               has_left ? bits[index - 1] : 0,
               has_above && has_left ? bits[index - grid.row_words - 1] : 0};
  bool apart = contact_left(at, grid.diagonal, &a, &b) && join_tiles(parents, grid.words, a, b);
  for (levada_u32 contacts = contacts_above(at, grid.diagonal) & share; contacts; contacts &= contacts - 1) {
    levada_u32 passed = through_lowest(contacts);
    if (join_tiles(parents, grid.words, run_at(index, at.own, passed),
                   run_at(index - grid.row_words, at.above, passed)))
      apart = true;
  }
  if (!SURE && apart) *again = 1;
}

LEVADA_KERNEL void clear_word(LEVADA_BUFFER(levada_u32, word)) {
  LEVADA_OPEN(levada_u32, word);
  *word = 0;
}

// Keeps those of the tiles' roots that are still roots, and points the others at theirs.
LEVADA_KERNEL_OF(THREADS)
void find_roots(tiles_grid grid, LEVADA_BUFFER(levada_u32, parents), LEVADA_BUFFER(levada_u32, roots)) {
  LEVADA_OPEN(levada_u32, parents);
  LEVADA_OPEN(levada_u32, roots);
  levada_u32 index = LEVADA_BLOCK * THREADS + LEVADA_THREAD;
  if (index >= grid.words) return;
  levada_u32 kept = roots[index];
  for (levada_u32 rest = kept; rest; rest &= rest - 1) {
    levada_u32 k = levada_count_ones(through_lowest(rest)) - 1, root = find_far(parents, grid.words, 16 * index + k);
    if (root == 16 * index + k) continue;
    parents[k * grid.words + index] = root;
    kept &= ~(1U << k);
  }
  roots[index] = kept;
}

// For later kernels, when the forest no longer changes.
LEVADA_FUNCTION levada_u32 root_of(LEVADA_GLOBAL const levada_u32 *parents, levada_u32 words, levada_u32 node) {
  for (levada_u32 parent; (parent = parents[PLACE(node, words)]) != node;) node = parent;
  return node;
}

// How many pixels a word has. `*first` gets the index of the first of them.
LEVADA_FUNCTION levada_u32 pixels_of(tiles_grid grid, levada_u32 index, levada_u32 *first) {
  levada_u32 x = index % grid.row_words * 32;
  *first = index / grid.row_words * grid.width + x;
  return grid.width - x < 32 ? grid.width - x : 32;
}

// A bit for each of four bytes, which is set if the byte less `low` is at most `span`.
LEVADA_FUNCTION levada_u32 pack_four(levada_u32 bytes, levada_u32 low, levada_u32 span) {
  levada_u32 bits = 0;
  for (int i = 0; i < 4; i++) bits |= (levada_u32)((((bytes >> 8 * i) - low) & 255) <= span) << i;
  return bits;
}

// The same for up to 32 bytes.
LEVADA_FUNCTION levada_u32 pack_bytes(LEVADA_GLOBAL const levada_u8 *bytes, levada_u32 count, levada_u32 low,
                                      levada_u32 span) {
  levada_u32 bits = 0;
  if (count == 32 && (size_t)bytes % 16 == 0) {
    for (int i = 0; i < 2; i++) {
      uint4 some = ((LEVADA_GLOBAL const uint4 *)bytes)[i];
      bits |= (pack_four(some.x, low, span) | pack_four(some.y, low, span) << 4 | pack_four(some.z, low, span) << 8 |
               pack_four(some.w, low, span) << 12)
              << 16 * i;
    }
  } else {
    for (levada_u32 i = 0; i < count; i++) bits |= (levada_u32)(((bytes[i] - low) & 255) <= span) << i;
  }
  return bits;
}
