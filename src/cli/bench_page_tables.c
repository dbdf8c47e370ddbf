// The tables behind the charts.
#include "cli/bench_page_parts.h"

#include <string.h>

enum { MOST_COLUMNS = 12 };

typedef struct column {
  const char *heading, *key;
  const char *unit;   // For a figure that takes a prefix,
  const char *format; // or else for one that does not. With neither, it is text.
  double scale;
} column;

// clang-format off
static const struct table {
  const char *kind;
  column columns[MOST_COLUMNS];
} tables[] = {
    {"science", {{"Actor", "name"}, {"Device", "device"}, {"Unit", "unit"}, {"Scale", "scale", NULL, "%.3g", 1},
                 {"Whole", "per_second", "/s"}, {"Kernel", "kernel_per_second", "/s"},
                 {"Of peak", "share", NULL, "%.1f%%", 100}, {"Bound", "bound"}, {"Error", "error", NULL, "%.2g", 1},
                 {"Allowed", "tolerance", NULL, "%.2g", 1}, {"Check", "check"}}},
    {"workload", {{"Workload", "name"}, {"Device", "device"}, {"Unit", "unit"}, {"Rate", "per_second", "/s"},
                  {"Start-up", "startup_seconds", "s"}, {"Check", "check"}}},
    {"feature", {{"Device", "device"}, {"Feature", "feature"}, {"Actor", "name"}, {"Timed", "timed"},
                 {"Scale", "scale", NULL, "%.3g", 1}, {"Copies", "copies", NULL, "%.0f", 1}, {"On", "on_seconds", "s"},
                 {"Off", "off_seconds", "s"}, {"Gain", "gain", NULL, "%.2f×", 1},
                 {"Error on", "on_error", NULL, "%.2g", 1}, {"Error off", "off_error", NULL, "%.2g", 1}}},
};
// clang-format on

static const char *alignment(const column *each) { return each->unit || each->format ? "value" : ""; }

static void write_cell(const page *self, const column *each, const json_t *row) {
  const json_t *value = json_object_get(row, each->key);
  phrase figure = phrase_of(json_is_null(value) && row_has(row, "kind", "feature") ? "absent" : "–");
  if (json_is_number(value) && each->unit) figure = phrase_scaled(json_number_value(value), each->unit);
  if (json_is_number(value) && each->format) figure = phrase_of(each->format, json_number_value(value) * each->scale);
  bool loss = value && strcmp(each->key, "gain") == 0 && row_is_loss(row);
  page_put(self, "<td class='$'>$</td>", loss ? "value loss" : alignment(each),
           json_is_string(value) ? json_string_value(value) : figure.text);
}

static void write_rows(const page *self, const struct table *table) {
  for (const column *each = table->columns; each->key; each++)
    page_put(self, "<th class='$'>$</th>", alignment(each), each->heading);
  size_t index = 0;
  for (const json_t *row = NULL; (row = page_next(self, (selection){table->kind}, &index));) {
    page_put(self, "</tr>\n<tr>");
    for (const column *each = table->columns; each->key; each++) write_cell(self, each, row);
  }
}

static void write_conversions(const page *self) {
  for (size_t c = 0; c < COLUMNS; c++)
    page_put(self, "<th class='$'>$</th>", c < TEXT_COLUMNS ? "" : "value", bench_heading(c));
  size_t index = 0;
  for (const json_t *row = NULL; (row = page_next(self, (selection){"convert"}, &index));) {
    char cells[COLUMNS][CELL_BYTES];
    bench_fill_cells(row, cells);
    page_put(self, "</tr>\n<tr>");
    for (size_t c = 0; c < COLUMNS; c++)
      page_put(self, "<td class='$'>$</td>", c < TEXT_COLUMNS ? "" : "value", cells[c]);
  }
}

void page_table(const page *self, const char *kind) {
  bool conversions = strcmp(kind, "convert") == 0;
  page_put(self, "<details><summary>All the figures</summary><div class=scroll><table>\n<tr>");
  for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
    if (strcmp(kind, tables[i].kind) == 0) write_rows(self, &tables[i]);
  if (conversions) write_conversions(self);
  page_put(self, "</tr></table></div>");
  if (conversions) page_put(self, "<p>$</p>", bench_legend);
  page_put(self, "</details>\n");
}
