// Turns a JSON list of the rows of `levada bench`, on standard input, into its page.
#include "cli/bench_page.h"

int main(void) {
  json_t *rows = json_loadf(stdin, 0, NULL);
  if (!rows) return 1;
  bench_write_page(stdout, rows);
  json_decref(rows);
  return 0;
}
