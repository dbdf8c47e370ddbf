#include "cli/bench_table.h"

#include <string.h>

enum { TEXT_COLUMNS = 3, COLUMNS = 8, CELL_BYTES = 48, VERDICT_BYTES = 256 };

static const struct {
  const char *heading, *key, *format;
  int width;
  double scale;
} columns[COLUMNS] = {{"Task", NULL, NULL, -18},
                      {"Device", NULL, NULL, -14},
                      {"Transfer", NULL, NULL, -8},
                      {"Start-up", "startup_seconds", "%.3f", 8, 1},
                      {"End to end", "per_second", "%.0f", 10, 1e6},
                      {"Round trip", "round_trip_per_second", "%.0f", 10, 1e6},
                      {"Of bus", "bus_share", "%.0f%%", 6, 0.01},
                      {"Kernel", "kernel_per_second", "%.0f", 8, 1e6}};

static const char legend[] =
    "Start-up is in seconds, and rates are MB of input a second. End to end is from file to file.\n"
    "A round trip is from the host's memory to the device and back; its busier direction is\n"
    "given as a share of the bus's rate. The kernel is the transform alone.";

static const char *text_at(const json_t *row, const char *key) {
  const char *text = json_string_value(json_object_get(row, key));
  return text ? text : "";
}

static bool is_auto(const json_t *row) { return strcmp(text_at(row, "device"), "auto") == 0; }

static void fill_cells(const json_t *row, char cells[COLUMNS][CELL_BYTES]) {
  snprintf(cells[0], CELL_BYTES, "%s to %s", text_at(row, "name"), text_at(row, "to"));
  snprintf(cells[1], CELL_BYTES, "%s%s", is_auto(row) ? "auto: " : "", text_at(row, "ran_on"));
  snprintf(cells[2], CELL_BYTES, "%s", text_at(row, "transfer"));
  for (size_t c = TEXT_COLUMNS; c < COLUMNS; c++) {
    const json_t *figure = json_object_get(row, columns[c].key);
    snprintf(cells[c], CELL_BYTES, figure ? columns[c].format : "-", json_number_value(figure) / columns[c].scale);
  }
}

void bench_print_heading(void) {
  for (size_t c = 0; c < COLUMNS; c++)
    printf("%*s%c", columns[c].width, columns[c].heading, c + 1 < COLUMNS ? ' ' : '\n');
}

void bench_print_row(const json_t *row) {
  char cells[COLUMNS][CELL_BYTES];
  fill_cells(row, cells);
  for (size_t c = 0; c < COLUMNS; c++) printf("%*s%c", columns[c].width, cells[c], c + 1 < COLUMNS ? ' ' : '\n');
}

// A task's rows end with that of `auto`.
static void judge(const json_t *rows, char verdict[static VERDICT_BYTES]) {
  size_t tasks = 0, by_cpu = 0, found = 0, index = 0;
  const json_t *row = NULL, *best = NULL;
  json_array_foreach(rows, index, row) {
    double seconds = json_number_value(json_object_get(row, "seconds"));
    if (!is_auto(row) && (!best || seconds < json_number_value(json_object_get(best, "seconds")))) best = row;
    if (!is_auto(row)) continue;
    tasks++;
    by_cpu += strcmp(text_at(best, "ran_on"), "cpu") == 0;
    found += strcmp(text_at(best, "ran_on"), text_at(row, "ran_on")) == 0;
    best = NULL;
  }
  snprintf(verdict, VERDICT_BYTES,
           tasks ? "Every result equalled the CPU's. End to end with start-up, the CPU won %zu of %zu, and auto chose "
                   "the winner in %zu."
                 : "Every result equalled the CPU's.",
           by_cpu, tasks, found);
}

void bench_print_verdict(const json_t *rows) {
  char verdict[VERDICT_BYTES];
  judge(rows, verdict);
  printf("\n%s\n%s\n", legend, verdict);
}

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
      json_object_set(names, text_at(row, "device"), json_object_get(row, "device_name"));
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
  judge(rows, verdict);
  fputs("<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>Levada's benchmarks</title>\n"
        "<style>body{font:15px sans-serif;margin:2em}table{border-collapse:collapse}dt{font-weight:bold}"
        "td,th{padding:.2em .8em;border-bottom:1px solid #ccc;text-align:right}"
        "tr>:nth-child(-n+3){text-align:left}</style>\n<h1>Levada's benchmarks</h1>\n",
        page);
  write_element(page, "p", verdict);
  write_devices(page, rows);
  fputs("<table><tr>", page);
  for (size_t c = 0; c < COLUMNS; c++) write_element(page, "th", columns[c].heading);
  for (size_t r = 0; r < json_array_size(rows); r++) {
    fill_cells(json_array_get(rows, r), cells);
    fputs("</tr>\n<tr>", page);
    for (size_t c = 0; c < COLUMNS; c++) write_element(page, "td", cells[c]);
  }
  fputs("</tr></table>\n", page);
  write_element(page, "p", legend);
  fputs("</html>\n", page);
}
