// FASTA text to planes. A tile of text at a time, a scan gives each thread's bases their place, they are compacted into
// shared memory, and each thread packs a share of them.
#define PACK_SHARE 16
#define PACK_TILE (CHUNK_THREADS * PACK_SHARE)

// What one thread found odd.
typedef struct pack_tally {
  levada_u64 stray;
  levada_u32 ambiguous, uracils, strays, unused;
} pack_tally;

// Line ends are counted in the upper half of a word, so that one scan sums them with the bases.
LEVADA_FUNCTION levada_u32 pack_count(LEVADA_LOCAL const levada_u8 *classes, levada_u32 byte) {
  return (byte == '\n' ? 0x10000U : 0U) | (classes[byte] & CLASS_BASE ? 1U : 0U);
}

LEVADA_FUNCTION levada_u64 pack_load(LEVADA_GLOBAL const levada_u8 *text, levada_u32 at, levada_u32 text_bytes) {
  return at < text_bytes ? *(LEVADA_GLOBAL const levada_u64 *)(text + at) : 0x2020202020202020UL;
}

LEVADA_FUNCTION levada_u32 pack_byte(levada_u64 low, levada_u64 high, int index) {
  return (levada_u32)((index < 8 ? low : high) >> index % 8 * 8) & 255;
}

// Stages one thread's bases, and tallies what is odd in its text.
LEVADA_FUNCTION void pack_stage(LEVADA_LOCAL const levada_u8 *classes, levada_u64 low, levada_u64 high, levada_u32 line,
                                LEVADA_LOCAL levada_u8 *to, LEVADA_LOCAL pack_tally *own) {
  for (int i = 0; i < PACK_SHARE; i++) {
    const levada_u32 byte = pack_byte(low, high, i), kind = classes[byte];
    if (kind & CLASS_BASE) *to++ = (levada_u8)kind;
    if (kind & CLASS_AMBIGUOUS) own->ambiguous++;
    if (kind & CLASS_URACIL) own->uracils++;
    if (kind & CLASS_STRAY) {
      own->strays++;
      if (stray_key(line, byte) < own->stray) own->stray = stray_key(line, byte);
    }
    line += byte == '\n';
  }
}

// Packs up to a share of the `count` staged bases, as share number `share` of the planes.
LEVADA_FUNCTION void pack_share(LEVADA_LOCAL const levada_u8 *staged, levada_u32 count, LEVADA_GLOBAL levada_u8 *planes,
                                levada_u32 groups, levada_u32 share) {
  levada_u32 packed = 0, unknown = 0, lower = 0;
  for (levada_u32 i = 0; i < PACK_SHARE; i++) {
    const levada_u32 kind = i < count ? staged[i] : 0;
    packed |= (kind & CLASS_CODE) << 2 * (i ^ 3);
    unknown |= (kind & CLASS_UNKNOWN ? 1U : 0U) << i;
    lower |= (kind & CLASS_LOWER ? 1U : 0U) << i;
  }
  ((LEVADA_GLOBAL levada_u32 *)planes)[share] = packed;
  ((LEVADA_GLOBAL levada_u16 *)(planes + groups * GROUP_PACKED_BYTES))[share] = (levada_u16)unknown;
  ((LEVADA_GLOBAL levada_u16 *)(planes + groups * (GROUP_BYTES - GROUP_FLAG_BYTES)))[share] = (levada_u16)lower;
}

LEVADA_FUNCTION void pack_gather(LEVADA_LOCAL const pack_tally *tallies, packed_head *all) {
  for (int thread = 0; thread < CHUNK_THREADS; thread++) {
    all->ambiguous += tallies[thread].ambiguous;
    all->uracils += tallies[thread].uracils;
    all->strays += tallies[thread].strays;
    if (tallies[thread].stray < all->stray) all->stray = tallies[thread].stray;
  }
}

LEVADA_KERNEL_OF(CHUNK_THREADS) void transform(CHUNK_PARAMETERS) {
  LEVADA_SHARED levada_u32 sums[CHUNK_SCAN_ROOM];
  LEVADA_SHARED levada_u32 starts[CHUNK_THREADS];
  LEVADA_SHARED levada_u8 classes[CHUNK_THREADS];
  LEVADA_SHARED levada_u8 staged[PACK_TILE + 2 * PACK_SHARE];
  LEVADA_SHARED pack_tally tallies[CHUNK_THREADS];
  CHUNK_OPEN(base_classes);
  const levada_u32 thread = LEVADA_THREAD;
  if (!in_size) {
    if (thread == 0) *out_size = 0;
    return;
  }
  const fasta_head head = *(LEVADA_GLOBAL const fasta_head *)in;
  const levada_u32 groups = (head.text_bytes + GROUP_BASES - 1) / GROUP_BASES;
  LEVADA_GLOBAL const levada_u8 *text = in + sizeof(fasta_head);
  LEVADA_GLOBAL const levada_u32 *places = (LEVADA_GLOBAL const levada_u32 *)(in + head.places_at);
  LEVADA_GLOBAL levada_u8 *planes = out + sizeof(packed_head);
  LEVADA_GLOBAL packed_mark *marks = (LEVADA_GLOBAL packed_mark *)(planes + groups * GROUP_BYTES);
  LEVADA_GLOBAL levada_u8 *names = (LEVADA_GLOBAL levada_u8 *)(marks + head.records);
  for (levada_u32 i = thread; i < head.names_bytes; i += CHUNK_THREADS) names[i] = in[head.names_at + i];
  classes[thread] = constants->of[thread];
  tallies[thread].stray = ~(levada_u64)0;
  tallies[thread].ambiguous = tallies[thread].uracils = tallies[thread].strays = 0;
  LEVADA_BARRIER();

  levada_u32 record = thread, carried = 0, bases = 0, lines = 0;
  for (levada_u32 tile = 0; tile < head.text_bytes; tile += PACK_TILE) {
    const levada_u32 at = tile + thread * PACK_SHARE, waiting = bases % PACK_SHARE;
    const levada_u64 low = pack_load(text, at, head.text_bytes), high = pack_load(text, at + 8, head.text_bytes);
    levada_u32 count = 0, total;
    for (int i = 0; i < PACK_SHARE; i++) count += pack_count(classes, pack_byte(low, high, i));
    const levada_u32 before = chunk_scan(sums, count, &total);
    starts[thread] = before;
    if (thread < waiting) staged[thread] = (levada_u8)carried;
    pack_stage(classes, low, high, lines + (before >> 16), staged + waiting + (before & 0xFFFF), tallies + thread);
    LEVADA_BARRIER();

    for (; record < head.records && places[record] < tile + PACK_TILE; record += CHUNK_THREADS) {
      const levada_u32 place = places[record];
      levada_u32 sum = starts[(place - tile) / PACK_SHARE];
      for (levada_u32 i = place - place % PACK_SHARE; i < place; i++) sum += pack_count(classes, text[i]);
      marks[record].bases = bases + (sum & 0xFFFF);
      marks[record].lines = lines + (sum >> 16);
    }
    // A share that is not full is packed as it stands, and again with the next tile.
    const levada_u32 filled = waiting + (total & 0xFFFF), whole = filled - filled % PACK_SHARE;
    for (levada_u32 i = thread * PACK_SHARE; i < filled; i += PACK_TILE)
      pack_share(staged + i, filled - i, planes, groups, (bases + i) / PACK_SHARE);
    if (whole + thread < filled) carried = staged[whole + thread];
    bases += total & 0xFFFF;
    lines += total >> 16;
    LEVADA_BARRIER();
  }

  if (thread == 0) {
    packed_head all = {~(levada_u64)0, groups, bases, lines, head.records, head.names_bytes, 0, 0, 0};
    pack_gather(tallies, &all);
    *(LEVADA_GLOBAL packed_head *)out = all;
    *out_size = (levada_u64)(names - out) + head.names_bytes;
  }
}
