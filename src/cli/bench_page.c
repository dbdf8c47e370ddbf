#include "cli/bench_page.h"

#include "cli/bench_table.h"

#include <string.h>

static void write_element(FILE *page, const char *tag, const char *text) {
  fprintf(page, "<%s>", tag);
  for (; *text; text++) fprintf(page, strchr("<>&", *text) ? "&#%d;" : "%c", *text);
  fprintf(page, "</%s>", tag);
}

static void write_devices(FILE *page, const json_t *rows) {
  json_t *names = json_object(), *row = NULL, *name = NULL;
  size_t index = 0;
  const char *id = NULL;
  json_array_foreach(rows, index, row)
      json_object_set(names, bench_text(row, "device"), json_object_get(row, "device_name"));
  fputs("<dl>", page);
  json_object_foreach(names, id, name) {
    write_element(page, "dt", id);
    write_element(page, "dd", json_string_value(name));
  }
  fputs("</dl>\n", page);
  json_decref(names);
}

void bench_write_page(FILE *page, const json_t *rows) {
  char verdict[VERDICT_BYTES], cells[COLUMNS][CELL_BYTES];
  bench_judge(rows, verdict);
  fputs("<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>Levada's benchmarks</title>\n"
        "<style>body{font:15px sans-serif;margin:2em}table{border-collapse:collapse}dt{font-weight:bold}"
        "td,th{padding:.2em .8em;border-bottom:1px solid #ccc;text-align:right}"
        "tr>:nth-child(-n+3){text-align:left}</style>\n<h1>Levada's benchmarks</h1>\n",
        page);
  write_element(page, "p", verdict);
  write_devices(page, rows);
  fputs("<table><tr>", page);
  for (size_t c = 0; c < COLUMNS; c++) write_element(page, "th", bench_heading(c));
  for (size_t r = 0; r < json_array_size(rows); r++) {
    bench_fill_cells(json_array_get(rows, r), cells);
    fputs("</tr>\n<tr>", page);
    for (size_t c = 0; c < COLUMNS; c++) write_element(page, "td", cells[c]);
  }
  fputs("</tr></table>\n", page);
  write_element(page, "p", bench_legend);
  fputs("</html>\n", page);
}
