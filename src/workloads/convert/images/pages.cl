// A chunk of pages is this head, then the labels, then pixels in the host's byte order, from the top row down. It holds
// either whole pages of one shape or a piece of one page.

// As TIFF's SampleFormat.
enum { PAGE_UNSIGNED = 1, PAGE_SIGNED = 2, PAGE_FLOAT = 3 };

typedef struct page_shape {
  levada_u32 width, height;
  levada_u32 samples; // 1 for grey, or 3 for red, green and blue.
  levada_u32 bits;    // Of a sample. With 1, the leftmost is a byte's highest, and each row fills whole bytes.
  levada_u32 format;
} page_shape;

typedef struct pages_head {
  page_shape shape;
  levada_u32 starts;       // How many pages start here. If any does, the first pixel is a page's first.
  levada_u32 labels_bytes; // 0, or those of one string for each start, padded with zeros to a multiple of 8.
  levada_u32 unused;
} pages_head;
