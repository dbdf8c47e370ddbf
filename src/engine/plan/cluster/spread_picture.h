#ifndef LEVADA_PLAN_CLUSTER_SPREAD_PICTURE_H
#define LEVADA_PLAN_CLUSTER_SPREAD_PICTURE_H

#include "engine/plan/cluster/spread.h"

// Appends an SVG picture: a row of legs for each chain, with the bottleneck's marked.
void spread_draw(const spread_problem *given, const spread *choice, text *out);

#endif
