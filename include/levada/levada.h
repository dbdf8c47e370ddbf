// All of Levada's C interface.
#ifndef LEVADA_LEVADA_H
#define LEVADA_LEVADA_H

#include <levada/actor.h>
#include <levada/algorithm.h>
#include <levada/bench.h>
#include <levada/cal.h>
#include <levada/catalogue.h>
#include <levada/cluster.h>
#include <levada/device.h>
#include <levada/env.h>
#include <levada/flow.h>
#include <levada/graph.h>
#include <levada/random.h>
#include <levada/settings.h>
#include <levada/status.h>
#include <levada/tensors.h>
#include <levada/train.h>

#endif
