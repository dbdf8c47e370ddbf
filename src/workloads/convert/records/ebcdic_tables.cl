typedef struct ebcdic_tables {
  levada_u32 utf8[256];  // Up to three bytes from the lowest on, and their number in the highest.
  levada_u8 latin1[256]; // The code point, for all bytes but `wide`.
  levada_u32 wide;       // The one byte whose code point is over 0xFF, or 256.
} ebcdic_tables;
