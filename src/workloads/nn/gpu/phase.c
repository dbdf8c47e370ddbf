#include "workloads/nn/gpu/phase.h"

#include "engine/base/sizes.h"

#include <stdio.h>

size_t gpu_phase_define(gpu_script *script, size_t threads) {
  const gpu_cluster *cluster = &script->cluster;
  text_append(&script->defines,
              "#define NN_SAMPLE_MEMORY LEVADA_LOCAL\n#define CLUSTER_BLOCKS %zu\n#define PHASE_THREADS %zu\n"
              "#define PHASE_SAMPLES %zu\n#define PHASE_PITCH %zu\n#define PHASE_COPIES %zu\n",
              cluster->blocks, threads, cluster->samples, cluster->pitch, cluster->copies);
  size_t samples = cluster->copies * round_up(script->recipe->batch_size, cluster->samples);
  script->fields = nn_learner_reserve(script->learner, samples * nn_sample_floats(script->recipe));
  return samples;
}

void gpu_phase_reserve(gpu_script *script, size_t model, size_t samples) {
  const nn_network *network = &script->recipe->models[model].network;
  for (size_t l = 0; l + 1 < network->layer_count; l++) {
    script->kept[model].values[l] = nn_learner_reserve(script->learner, samples * network->layers[l].outputs);
    script->kept[model].deltas[l] = nn_learner_reserve(script->learner, samples * network->layers[l].outputs);
  }
  gpu_reserve_mirror(script, model);
}

void gpu_phase_begin(gpu_script *script, const nn_pass *first, size_t threads, size_t registers, text *loads) {
  size_t clusters = divide_up(script->recipe->batch_size, script->cluster.samples);
  script->period = nn_phase_period(first);
  gpu_begin_early_kernel(script, clusters * script->cluster.blocks, threads, registers, "CLUSTERED");
  text_append(&script->kernels,
              "  LEVADA_SHARED float fields[PHASE_PITCH * SAMPLE_FLOATS];\n"
              "  LEVADA_SHARED levada_u64 mailboxes[4];\n  cluster_open(mailboxes);\n"
              "  int index = CLUSTER_NUMBER * PHASE_SAMPLES + LEVADA_THREAD;\n"
              "  nn_sample sample = make_sample(fields + LEVADA_THREAD %% PHASE_SAMPLES, PHASE_PITCH, constants);\n");
  // The first phase's blocks cannot tell whether their clerk has yet written the update's number.
  text_append(&script->kernels, "  const levada_u64 number = %s;\n",
              first == script->recipe->passes ? "READ_FRESH(STATUS->opened) + 1"
                                              : "READ_FRESH(STATUS->current.number)");
  if (first == script->recipe->passes)
    text_append(loads, "  phase_load_batch(batch, fields);\n");
  else
    text_append(loads, "  phase_load_fields(memory + %zuUL, fields);\n", script->fields);
  text_append(loads, "  cluster_meet();\n");
}

void gpu_phase_schedule(const gpu_script *script, text *out, const nn_pass *first) {
  if (first != script->recipe->passes) return;
  text_append(
      out, "  LEVADA_SHARED nn_update update;\n  if (PHASE_CLERK) update = next_update(memory, batch, constants);\n");
}

void gpu_phase_keep(gpu_script *script, const nn_pass *first) {
  if (first == script->recipe->passes) text_append(&script->kernels, "  if (PHASE_CLERK) STATUS->current = update;\n");
  text_append(&script->kernels, "  phase_keep_fields(memory + %zuUL, fields);\n", script->fields);
}

// The phase whose optimiser step is launched just before the phase from `first`.
static const nn_pass *phase_before(const nn_recipe *recipe, const nn_pass *first) {
  const nn_pass *before = recipe->passes;
  for (const nn_pass *next = nn_phase_end(before) + 1; next != first && next->kind != NN_END;
       next = nn_phase_end(next) + 1)
    before = next;
  return before;
}

// Whether `pass` can run beside that step: it has no loss to report, and reads nothing that the step writes.
static bool runs_beside(const nn_recipe *recipe, const nn_pass *first, const nn_pass *pass) {
  const nn_pass *before = phase_before(recipe, first);
  if (pass->kind == NN_DRAW) return before != first;
  if (pass->kind == NN_SAMPLE) return pass->loss == NN_NO_LOSS;
  if (pass->kind == NN_TARGET && recipe->models[pass->model].tau == 0) return true;
  nn_step step = nn_step_of(recipe, before);
  for (size_t i = 0; i < step.count; i++)
    if (step.routes[i].model >= pass->model && step.routes[i].model <= pass->model + pass->twins) return false;
  return pass->kind != NN_LEARN;
}

gpu_phase_order gpu_phase_order_of(const nn_recipe *recipe, const nn_pass *first) {
  gpu_phase_order order = {0};
  // Targets keep nothing here, so a forward pass may move ahead of them and overlap the step before.
  const nn_pass *last = nn_phase_end(first);
  for (const nn_pass *pass = first; pass <= last; pass++)
    if (pass->independent) order.passes[order.count++] = pass;
  for (const nn_pass *pass = first; pass <= last; pass++)
    if (!pass->independent) order.passes[order.count++] = pass;
  while (order.early < order.count && runs_beside(recipe, first, order.passes[order.early])) order.early++;
  return order;
}

gpu_words gpu_either(const char *before, size_t first, size_t second) {
  gpu_words result;
  if (first == second)
    snprintf(result.text, sizeof result.text, "%s%zuUL", before, first);
  else
    snprintf(result.text, sizeof result.text, "%sCLUSTER_EITHER(%zuUL, %zuUL)", before, first, second);
  return result;
}

void gpu_phase_draw(const gpu_script *script, text *out, const nn_pass *pass) {
  text_append(out, "  phase_draw(nn_draw_key(constants.key, number, %d), %zu, fields + %zu);\n", pass->to,
              nn_field_width(script->recipe, pass->to),
              script->cluster.pitch * nn_field_start(script->recipe, pass->to));
}

// One thread has a sample, so functions in a row need no barrier between them.
void gpu_phase_sample(const gpu_script *script, text *out, const nn_pass *pass) {
  text_append(out, "  if (LEVADA_THREAD < PHASE_SAMPLES && index < BATCH_SIZE) {\n");
  gpu_emit_call(script, out, pass);
  text_append(out, pass[1].kind == NN_SAMPLE ? "  }\n" : "  }\n  LEVADA_BARRIER();\n");
}
