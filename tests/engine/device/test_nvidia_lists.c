// Our declarations of NVIDIA's interface against the toolkit's. Built only where a toolkit is found.
#include "engine/base/support.h"
#include "engine/device/cuda/nvidia_lists.h"

#include <cublasLt.h>
#include <cuda.h>
#include <nvrtc.h>

#define SAME_TYPE(a, b) __builtin_types_compatible_p(a, b)
#define QUOTE(name) #name
#define EXPANDED(name) QUOTE(name)

static void constants_match(void **state) {
  (void)state;
#define X(name, value)                                                                                                 \
  if ((name) != (value)) fail_msg(#name " is %d in the toolkit", (int)(name));
  NVIDIA_CONSTANTS(X)
#undef X
}

static void prototypes_match(void **state) {
  (void)state;
#define X(name, version, parameters) assert_true(SAME_TYPE(__typeof__(cu##name), CUresult parameters));
  CUDA_FUNCTIONS(X)
#if CUDA_VERSION >= 12040
  CUDA_OPTIONAL_FUNCTIONS(X)
#endif
#undef X
#define X(result, name, parameters) assert_true(SAME_TYPE(__typeof__(nvrtc##name), result parameters));
  NVRTC_FUNCTIONS(X)
#undef X
#define X(result, name, parameters) assert_true(SAME_TYPE(__typeof__(cublasLt##name), result parameters));
  CUBLAS_FUNCTIONS(X)
#undef X
}

// The header renames a function to its current version with a macro.
static void symbol_versions_match(void **state) {
  (void)state;
#undef cuEventElapsedTime // Its second version came with 12.8, and every driver keeps the first.
#define X(name, version, parameters) assert_string_equal("cu" #name version, EXPANDED(cu##name));
  CUDA_FUNCTIONS(X)
  CUDA_OPTIONAL_FUNCTIONS(X)
#undef X
}

static void types_match(void **state) {
  (void)state;
  assert_true(SAME_TYPE(CUdevice, int));
  assert_true(SAME_TYPE(CUdeviceptr, unsigned long long));
  const size_t enums[] = {sizeof(CUresult),
                          sizeof(CUdevice_attribute),
                          sizeof(CUfunction_attribute),
                          sizeof(CUstreamCaptureMode),
                          sizeof(nvrtcResult),
                          sizeof(cublasStatus_t),
                          sizeof(cublasComputeType_t),
                          sizeof(cudaDataType_t),
                          sizeof(cublasLtMatmulDescAttributes_t),
                          sizeof(cublasLtMatmulPreferenceAttributes_t)};
  for (size_t i = 0; i < COUNT_OF(enums); i++) assert_int_equal(enums[i], sizeof(unsigned));

  assert_int_equal(sizeof(cuda_launch_attribute), sizeof(CUlaunchAttribute));
  assert_int_equal(offsetof(cuda_launch_attribute, value), offsetof(CUlaunchAttribute, value));
  assert_int_equal(sizeof(cuda_launch_config), sizeof(CUlaunchConfig));
  assert_int_equal(offsetof(cuda_launch_config, block), offsetof(CUlaunchConfig, blockDimX));
  assert_int_equal(offsetof(cuda_launch_config, stream), offsetof(CUlaunchConfig, hStream));
  assert_int_equal(offsetof(cuda_launch_config, attributes), offsetof(CUlaunchConfig, attrs));
  assert_int_equal(offsetof(cuda_launch_config, attribute_count), offsetof(CUlaunchConfig, numAttrs));

  assert_int_equal(sizeof(cuda_rows), sizeof(CUDA_MEMCPY2D));
  assert_int_equal(offsetof(cuda_rows, from.type), offsetof(CUDA_MEMCPY2D, srcMemoryType));
  assert_int_equal(offsetof(cuda_rows, from.address), offsetof(CUDA_MEMCPY2D, srcDevice));
  assert_int_equal(offsetof(cuda_rows, to.pitch_bytes), offsetof(CUDA_MEMCPY2D, dstPitch));
  assert_int_equal(offsetof(cuda_rows, height), offsetof(CUDA_MEMCPY2D, Height));

  typedef cublasLtMatmulHeuristicResult_t theirs;
  assert_int_equal(sizeof(cublas_choice), sizeof(theirs));
  assert_int_equal(offsetof(cublas_choice, algorithm), offsetof(theirs, algo));
  assert_int_equal(offsetof(cublas_choice, workspace_bytes), offsetof(theirs, workspaceSize));
  assert_int_equal(offsetof(cublas_choice, status), offsetof(theirs, state));
}

static void conditional_nodes_match(void **state) {
  (void)state;
#if CUDA_VERSION < 12040
  skip();
#else
#define X(name, value) assert_int_equal(name, value);
  NVIDIA_LOOP_CONSTANTS(X)
#undef X
#ifndef cuGraphAddNode // CUDA 12 has both versions, and renames neither.
#define cuGraphAddNode cuGraphAddNode_v2
#endif
#define X(name, version, parameters)                                                                                   \
  assert_true(SAME_TYPE(__typeof__(cu##name), CUresult parameters));                                                   \
  assert_string_equal("cu" #name version, EXPANDED(cu##name));
  CUDA_LOOP_FUNCTIONS(X)
#undef X
  assert_int_equal(sizeof(CUgraphConditionalHandle), sizeof(unsigned long long));
  assert_int_equal(sizeof(cuda_conditional_node), sizeof(CUgraphNodeParams));
  assert_int_equal(offsetof(cuda_conditional_node, handle), offsetof(CUgraphNodeParams, conditional.handle));
  assert_int_equal(offsetof(cuda_conditional_node, kind), offsetof(CUgraphNodeParams, conditional.type));
  assert_int_equal(offsetof(cuda_conditional_node, body_count), offsetof(CUgraphNodeParams, conditional.size));
  assert_int_equal(offsetof(cuda_conditional_node, bodies), offsetof(CUgraphNodeParams, conditional.phGraph_out));
  assert_int_equal(offsetof(cuda_conditional_node, context), offsetof(CUgraphNodeParams, conditional.ctx));
#endif
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(constants_match), cmocka_unit_test(prototypes_match),
                                     cmocka_unit_test(symbol_versions_match), cmocka_unit_test(types_match),
                                     cmocka_unit_test(conditional_nodes_match)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
