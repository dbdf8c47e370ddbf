// The actors stand in a row. A channel to the next actor is straight; others arch above if they go forward, and below
// if they go back.
#include "engine/plan/picture.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  MARGIN = 30,
  BOX_WIDTH = 150,
  BOX_HEIGHT = 84,
  GAP = 110,
  LANE = 36,
  HEAD = 64,
  LEGEND_ROW = 22,
  LONGEST_NAME = 18
};

static const char *const fills[] = {"#cfe3f7", "#c9ebc4", "#fbe0b5", "#e2d3f2",
                                    "#c5ecea", "#f6f0b0", "#f4d2e4", "#dddddd"};
static const char ink[] = "#333333", alarm[] = "#c62828";

typedef struct sheet {
  const problem *given;
  const candidate *chosen;
  const plan *placed;
  text *out;
  int top;                           // Of the boxes.
  int lanes[2];                      // The arches drawn so far, above and below,
  int feet[2][PROBLEM_MAX_ACTORS];   // and those that touch each actor.
  bool straight[PROBLEM_MAX_ACTORS]; // The gap after the actor is taken.
} sheet;

static int left_of(size_t actor) { return MARGIN + (int)actor * (BOX_WIDTH + GAP); }

static void begin_text(const sheet *page, int x, int y, const char *attributes) {
  text_append(page->out, "<text x=\"%d\" y=\"%d\" %s>", x, y, attributes);
}

static void draw_label(const sheet *page, const graph_channel *channel, int x, int y, bool marked) {
  char attributes[100];
  snprintf(attributes, sizeof attributes, "text-anchor=\"middle\" font-size=\"11\" fill=\"%s\"", marked ? alarm : ink);
  begin_text(page, x, y - 5, attributes);
  text_append_xml(page->out, channel->writer->name + strlen(channel->writer->actor->name) + 1);
  if (channel->initial) text_append(page->out, " (%zu)", channel->initial);
  text_append(page->out, "</text>\n");
  transfer scheme = page->placed->transfers[channel->id];
  if (scheme == TRANSFER_AUTO && !marked) return;
  begin_text(page, x, y + 13, attributes);
  text_append(page->out, "%s%s</text>\n", scheme == TRANSFER_AUTO ? "" : transfer_name(scheme),
              marked ? " bottleneck" : "");
}

static int foot(sheet *page, bool below, size_t actor) {
  return left_of(actor) + 20 + page->feet[below][actor]++ * 28 % (BOX_WIDTH - 30);
}

static void draw_channel(sheet *page, const graph_port *reader) {
  size_t from = reader->channel->writer->actor->id, to = reader->actor->id;
  bool marked = reader == page->chosen->estimate.inlet;
  int x = left_of(to) - GAP / 2, y = page->top + BOX_HEIGHT / 2;
  if (to == from + 1 && !page->straight[from]) {
    page->straight[from] = true;
    text_append(page->out, "<path d=\"M%d %dH%d\"", left_of(from) + BOX_WIDTH, y, left_of(to));
  } else {
    bool below = to <= from;
    int edge = page->top + (below ? BOX_HEIGHT : 0), start = foot(page, below, from), end = foot(page, below, to);
    y = edge + (below ? LANE : -LANE) * ++page->lanes[below];
    x = (start + end) / 2;
    text_append(page->out, "<path d=\"M%d %dV%dH%dV%d\"", start, edge, y, end, edge);
  }
  text_append(page->out, " fill=\"none\" stroke=\"%s\" stroke-width=\"%s\" marker-end=\"url(#arrow)\"/>\n",
              marked ? alarm : ink, marked ? "3" : "1.2");
  draw_label(page, reader->channel, x, y, marked);
}

static void draw_actor(const sheet *page, const levada_actor *actor) {
  const estimate *guess = &page->chosen->estimate;
  const plan_actor *place = &page->placed->actors[actor->id];
  size_t device = page->chosen->placement.devices[actor->id];
  bool marked = actor->id == guess->bottleneck && !guess->inlet;
  int x = left_of(actor->id) + BOX_WIDTH / 2;
  text_append(page->out, "<g class=\"actor%s\">\n", marked ? " bottleneck" : "");
  text_append(
      page->out,
      "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"8\" fill=\"%s\" stroke=\"%s\" stroke-width=\"%d\"/>\n",
      left_of(actor->id), page->top, BOX_WIDTH, BOX_HEIGHT, fills[device % COUNT_OF(fills)], marked ? alarm : ink,
      marked ? 4 : 1);
  begin_text(page, x, page->top + 22,
             strlen(actor->name) > LONGEST_NAME
                 ? "text-anchor=\"middle\" font-weight=\"bold\" textLength=\"140\" lengthAdjust=\"spacingAndGlyphs\""
                 : "text-anchor=\"middle\" font-weight=\"bold\"");
  text_append_xml(page->out, actor->name);
  text_append(page->out, "</text>\n");
  begin_text(page, x, page->top + 40, "text-anchor=\"middle\" font-size=\"11\"");
  text_append(page->out, "%s, worker %zu", page->given->platform.devices[device].id, place->worker);
  if (place->team > 1) text_append(page->out, ", %zu cores", place->team);
  text_append(page->out, "</text>\n");
  begin_text(page, x, page->top + 56, "text-anchor=\"middle\" font-size=\"11\"");
  text_append(page->out, "busy %.0f%% of the time</text>\n", 100 * guess->actor_seconds[actor->id] / guess->seconds);
  if (marked) {
    begin_text(page, x, page->top + 74, "text-anchor=\"middle\" font-size=\"12\" font-weight=\"bold\"");
    text_append(page->out, "<tspan fill=\"%s\">bottleneck</tspan></text>\n", alarm);
  }
  text_append(page->out, "</g>\n");
}

// Returns the bottom.
static int draw_legend(const sheet *page, int y) {
  const platform *machine = &page->given->platform;
  for (size_t d = 0; d < machine->count; d++) {
    if (!memchr(page->chosen->placement.devices, (int)d, page->given->graph->actor_count)) continue;
    text_append(page->out, "<rect x=\"%d\" y=\"%d\" width=\"14\" height=\"14\" fill=\"%s\" stroke=\"%s\"/>\n", MARGIN,
                y, fills[d % COUNT_OF(fills)], ink);
    begin_text(page, MARGIN + 22, y + 12, "font-size=\"12\"");
    text_append(page->out, "%s ", machine->devices[d].id);
    text_append_xml(page->out, machine->devices[d].name);
    text_append(page->out, "</text>\n");
    y += LEGEND_ROW;
  }
  return y;
}

// Returns the bottom.
static int draw_body(sheet *page) {
  const levada_graph *graph = page->given->graph;
  for (size_t a = 0; a < graph->actor_count; a++) draw_actor(page, graph->actors[a]);
  for (size_t c = 0; c < graph->channel_count; c++)
    for (size_t r = 0; r < graph->channels[c]->reader_count; r++) draw_channel(page, graph->channels[c]->readers[r]);
  return draw_legend(page, page->top + BOX_HEIGHT + LANE * (page->lanes[true] + 1));
}

void picture_draw(const problem *given, const candidate *chosen, const plan *placed, text *out) {
  text draft = {0};
  sheet page = {given, chosen, placed, &draft}; // A first drawing finds the room that the arches need.
  int height = draw_body(&page), top = HEAD + LANE * page.lanes[false];
  text_deinit(&draft);
  int width = left_of(size_max(given->graph->actor_count, 3)) - GAP + MARGIN;
  height += top + MARGIN / 2;
  text_append(
      out,
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" "
      "font-family=\"sans-serif\" font-size=\"14\">\n<defs><marker id=\"arrow\" viewBox=\"0 0 10 10\" refX=\"10\" "
      "refY=\"5\" markerUnits=\"userSpaceOnUse\" markerWidth=\"10\" markerHeight=\"10\" orient=\"auto\">"
      "<path d=\"M0 0L10 5L0 10z\" fill=\"%s\"/></marker></defs>\n"
      "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
      width, height, width, height, ink);
  text_append(out, "<text x=\"%d\" y=\"%d\" font-size=\"16\">Predicted%s: %.5g a second, %.3g s in all</text>\n",
              MARGIN, MARGIN + 4, chosen->estimate.modelled ? " from modelled costs" : "",
              given->outlook.units / chosen->estimate.seconds, estimate_total(&chosen->estimate));
  draw_body(&(sheet){given, chosen, placed, out, top});
  text_append(out, "</svg>\n");
}
