// Products through cuBLASLt. It is column-major, and so sees each of our matrices transposed: we ask it for
// C' = op(B)' op(A)', with B as its first operand. Its bias, one value for each row of C', is then ours,
// and by default has the type of C.
#include "engine/base/sizes.h"
#include "engine/device/cuda/cuda_backend.h"

#include <pthread.h>
#include <stdlib.h>

enum { WORKSPACE_BYTES = 32 << 20, ALLOCATION_ALIGNMENT = 256 };

typedef struct cublas_api {
#define X(result, name, parameters) result(*name) parameters;
  CUBLAS_FUNCTIONS(X)
#undef X
} cublas_api;

typedef struct cuda_product {
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t a, b, c;
  cublasLtMatmulPreference_t preference;
  cublas_choice choice;
} cuda_product;

static cublas_api cublas;
static void *library;

static void load(void) {
  static const library_symbol symbols[] = {
#define X(result, name, parameters) {"cublasLt" #name, offsetof(cublas_api, name)},
      CUBLAS_FUNCTIONS(X)
#undef X
  };
  toolkit_open("cublasLt", symbols, COUNT_OF(symbols), &cublas, &library, NULL);
}

static levada_status check(cublasStatus_t code, const char *call, levada_error *error) {
  if (code == CUBLAS_STATUS_SUCCESS) return LEVADA_OK;
  return levada_fail(error, code == CUBLAS_STATUS_ALLOC_FAILED ? LEVADA_NO_MEMORY : LEVADA_DEVICE,
                     "%s failed: %s (cuBLAS error %u)", call, cublas.GetStatusString(code), code);
}
#define CUBLAS_CALL(error, name, ...) check(cublas.name(__VA_ARGS__), "cublasLt" #name, error)

void cuda_products_close(cuda_queue *queue) {
  if (queue->cublas) cublas.Destroy(queue->cublas);
  if (queue->workspace) cuda.MemFree(queue->workspace);
}

static levada_status create_layout(cublasLtMatrixLayout_t *out_layout, product_extent matrix, size_t stack,
                                   levada_error *error) {
  TRY(CUBLAS_CALL(error, MatrixLayoutCreate, out_layout, matrix.bf16 ? CUDA_R_16BF : CUDA_R_32F, matrix.columns,
                  matrix.rows, (int64_t)matrix.stride));
  if (stack == 1) return LEVADA_OK;
  const int32_t count = (int32_t)stack;
  const int64_t offset = (int64_t)(matrix.rows * matrix.stride);
  TRY(CUBLAS_CALL(error, MatrixLayoutSetAttribute, *out_layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count,
                  sizeof count));
  return CUBLAS_CALL(error, MatrixLayoutSetAttribute, *out_layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &offset,
                     sizeof offset);
}

static levada_status set_bias(const cuda_product *own, const void *bias, levada_error *error) {
  return CUBLAS_CALL(error, MatmulDescSetAttribute, own->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias,
                     sizeof bias);
}

static levada_status describe_operation(cuda_product *own, const device_product_shape *shape, levada_error *error) {
  static const uint32_t epilogues[] = {[EPILOGUE_NONE] = CUBLASLT_EPILOGUE_DEFAULT,
                                       [EPILOGUE_BIAS] = CUBLASLT_EPILOGUE_BIAS,
                                       [EPILOGUE_BIAS_RELU] = CUBLASLT_EPILOGUE_RELU_BIAS};
  const uint32_t attributes[][2] = {{CUBLASLT_MATMUL_DESC_TRANSA, shape->transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N},
                                    {CUBLASLT_MATMUL_DESC_TRANSB, shape->transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N},
                                    {CUBLASLT_MATMUL_DESC_EPILOGUE, epilogues[shape->epilogue]}};
  bool tf32 = shape->tf32 && !shape->bf16_factors; // That mode is for float32 operands alone.
  TRY(CUBLAS_CALL(error, MatmulDescCreate, &own->operation, tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                  CUDA_R_32F));
  for (size_t i = 0; i < COUNT_OF(attributes); i++)
    TRY(CUBLAS_CALL(error, MatmulDescSetAttribute, own->operation, attributes[i][0], &attributes[i][1],
                    sizeof(uint32_t)));
  TRY(create_layout(&own->a, product_extent_a(shape), shape->stack, error));
  TRY(create_layout(&own->b, product_extent_b(shape), shape->stack, error));
  return create_layout(&own->c, product_extent_c(shape), shape->stack, error);
}

static levada_status describe_preference(cuda_product *own, bool bf16_result, uint32_t alignment_bytes,
                                         levada_error *error) {
  // A split depth must be summed from float32 parts, in a step of its own, whose order does not depend on timing.
  uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE | (bf16_result ? 0 : CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE);
  const uint32_t attributes[][2] = {{CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, schemes},
                                    {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_bytes},
                                    {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_bytes},
                                    {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_bytes},
                                    {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_bytes}};
  TRY(CUBLAS_CALL(error, MatmulPreferenceCreate, &own->preference));
  for (size_t i = 0; i < COUNT_OF(attributes); i++)
    TRY(CUBLAS_CALL(error, MatmulPreferenceSetAttribute, own->preference, attributes[i][0], &attributes[i][1],
                    sizeof(uint32_t)));
  const uint64_t workspace_bytes = WORKSPACE_BYTES;
  return CUBLAS_CALL(error, MatmulPreferenceSetAttribute, own->preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                     &workspace_bytes, sizeof workspace_bytes);
}

static void release(device_product *product) {
  cuda_product *own = product->native;
  if (own->preference) cublas.MatmulPreferenceDestroy(own->preference);
  if (own->a) cublas.MatrixLayoutDestroy(own->a);
  if (own->b) cublas.MatrixLayoutDestroy(own->b);
  if (own->c) cublas.MatrixLayoutDestroy(own->c);
  if (own->operation) cublas.MatmulDescDestroy(own->operation);
  free(own);
  product->native = NULL;
}

static levada_status create(device_product *product, levada_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  if (!library) return LEVADA_OK;
  cuda_queue *queue = cuda_enter(product->device);
  if (!queue->cublas) TRY(CUBLAS_CALL(error, Create, &queue->cublas));
  if (!queue->workspace) TRY(CUDA_CALL(error, MemAlloc, &queue->workspace, WORKSPACE_BYTES));

  cuda_product *own = product->native = calloc(1, sizeof *own);
  if (!own) return fail_memory(error, "a product");
  uint32_t alignment_bytes = (uint32_t)size_min(product->shape.alignment_bytes, ALLOCATION_ALIGNMENT);
  TRY(describe_operation(own, &product->shape, error));
  TRY(describe_preference(own, product->shape.bf16_result, alignment_bytes, error));
  // The heuristic learns the bias's alignment only from its address, so it is shown the worst that can come.
  if (product->shape.epilogue != EPILOGUE_NONE)
    TRY(set_bias(own, (const void *)(uintptr_t)(queue->workspace + alignment_bytes), error));

  int found = 0;
  cublasStatus_t code = cublas.MatmulAlgoGetHeuristic(queue->cublas, own->operation, own->b, own->a, own->c, own->c,
                                                      own->preference, 1, &own->choice, &found);
  if (code != CUBLAS_STATUS_NOT_SUPPORTED) TRY(check(code, "cublasLtMatmulAlgoGetHeuristic", error));
  if (code != CUBLAS_STATUS_SUCCESS || found == 0 || own->choice.status != CUBLAS_STATUS_SUCCESS) release(product);
  return LEVADA_OK;
}

static levada_status run(device_product *product, const device_operands *operands, levada_error *error) {
  static const float one = 1, zero = 0;
  const cuda_queue *queue = cuda_enter(product->device);
  const cuda_product *own = product->native;
  if (operands->bias.buffer) TRY(set_bias(own, cuda_pointer(operands->bias), error));
  void *c = cuda_pointer(operands->c);
  return CUBLAS_CALL(error, Matmul, queue->cublas, own->operation, &one, cuda_pointer(operands->b), own->b,
                     cuda_pointer(operands->a), own->a, &zero, c, own->c, c, own->c, own->choice.algorithm,
                     (void *)(uintptr_t)queue->workspace, WORKSPACE_BYTES, queue->stream);
}

const product_ops cuda_product_ops = {create, release, run};
