#ifndef LEVADA_PLAN_PICTURE_H
#define LEVADA_PLAN_PICTURE_H

#include "engine/plan/search.h"

// Appends an SVG picture of the graph, coloured by device, with the bottleneck marked. `placed` is the plan of
// `chosen`.
void picture_draw(const problem *given, const candidate *chosen, const plan *placed, text *out);

#endif
