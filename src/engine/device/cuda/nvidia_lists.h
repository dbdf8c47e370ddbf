// The part of NVIDIA's binary interface that we use, as lists, so that the build needs no toolkit. It is the same in
// CUDA 12 and 13. Where a toolkit is found, test_nvidia_lists.c checks every line against its headers.
#ifndef LEVADA_DEVICE_NVIDIA_LISTS_H
#define LEVADA_DEVICE_NVIDIA_LISTS_H

#include <stddef.h>
#include <stdint.h>

// cublasLtMatmulHeuristicResult_t
typedef struct cublas_choice {
  uint64_t algorithm[8];
  size_t workspace_bytes;
  unsigned status;
  float waves;
  int reserved[4];
} cublas_choice;

// CUlaunchAttribute, with a value that is an int.
typedef struct cuda_launch_attribute {
  unsigned id;
  _Alignas(8) int value;
  char rest[60];
} cuda_launch_attribute;

// CUlaunchConfig
typedef struct cuda_launch_config {
  unsigned grid[3], block[3], shared_bytes;
  void *stream;
  cuda_launch_attribute *attributes;
  unsigned attribute_count;
} cuda_launch_config;

// CUDA_MEMCPY2D
typedef struct cuda_rows {
  struct cuda_rows_end {
    size_t x_bytes, y;
    unsigned type;
    void *host;
    unsigned long long address;
    void *array;
    size_t pitch_bytes;
  } from, to;
  size_t width_bytes, height;
} cuda_rows;

// CUgraphNodeParams, for a conditional node. It has no padding, since the driver wants zeros in all that is unused.
typedef struct cuda_conditional_node {
  unsigned type;
  int reserved[3];
  unsigned long long handle;
  unsigned kind, body_count;
  struct cuda_graph **bodies; // The driver sets it.
  void *context;
  long long rest[26];
} cuda_conditional_node;

// clang-format off
#define NVIDIA_CONSTANTS(X) \
  X(CUDA_SUCCESS, 0) \
  X(CUDA_ERROR_INVALID_VALUE, 1) \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
  X(CUDA_ERROR_STUB_LIBRARY, 34) \
  X(CUDA_ERROR_NO_DEVICE, 100) \
  X(CUDA_ERROR_NOT_FOUND, 500) \
  X(CUDA_ERROR_NOT_READY, 600) \
  X(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, 712) \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1) \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8) \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0) \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 9) \
  X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6) \
  X(CU_EVENT_BLOCKING_SYNC, 1) \
  X(CU_EVENT_DISABLE_TIMING, 2) \
  X(CU_MEMHOSTALLOC_DEVICEMAP, 2) \
  X(CU_MEMHOSTREGISTER_PORTABLE, 1) \
  X(CU_MEMHOSTREGISTER_DEVICEMAP, 2) \
  X(CU_MEMORYTYPE_UNIFIED, 4) \
  X(CU_STREAM_NON_BLOCKING, 1) \
  X(CU_STREAM_CAPTURE_MODE_RELAXED, 2) \
  X(NVRTC_SUCCESS, 0) \
  X(CUDA_R_32F, 0) \
  X(CUDA_R_16BF, 14) \
  X(CUBLAS_STATUS_SUCCESS, 0) \
  X(CUBLAS_STATUS_ALLOC_FAILED, 3) \
  X(CUBLAS_STATUS_NOT_SUPPORTED, 15) \
  X(CUBLAS_OP_N, 0) \
  X(CUBLAS_OP_T, 1) \
  X(CUBLAS_COMPUTE_32F, 68) \
  X(CUBLAS_COMPUTE_32F_FAST_TF32, 77) \
  X(CUBLASLT_EPILOGUE_DEFAULT, 1) \
  X(CUBLASLT_EPILOGUE_BIAS, 4) \
  X(CUBLASLT_EPILOGUE_RELU_BIAS, 6) \
  X(CUBLASLT_MATMUL_DESC_TRANSA, 3) \
  X(CUBLASLT_MATMUL_DESC_TRANSB, 4) \
  X(CUBLASLT_MATMUL_DESC_EPILOGUE, 7) \
  X(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8) \
  X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1) \
  X(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3) \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5) \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6) \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7) \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8) \
  X(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5) \
  X(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6) \
  X(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2) \
  X(CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE, 4)

// X(name after "cu", the version in the exported symbol, parameters). Each returns CUresult.
#define CUDA_FUNCTIONS(X) \
  X(CtxSetCurrent, "", (CUcontext)) \
  X(DeviceGet, "", (CUdevice *, int)) \
  X(DeviceGetAttribute, "", (int *, CUdevice_attribute, CUdevice)) \
  X(DeviceGetCount, "", (int *)) \
  X(DeviceGetName, "", (char *, int, CUdevice)) \
  X(DevicePrimaryCtxRetain, "", (CUcontext *, CUdevice)) \
  X(DeviceTotalMem, "_v2", (size_t *, CUdevice)) \
  X(DriverGetVersion, "", (int *)) \
  X(EventCreate, "", (CUevent *, unsigned)) \
  X(EventDestroy, "_v2", (CUevent)) \
  X(EventElapsedTime, "", (float *, CUevent, CUevent)) \
  X(EventQuery, "", (CUevent)) \
  X(EventRecord, "", (CUevent, CUstream)) \
  X(EventSynchronize, "", (CUevent)) \
  X(FuncGetAttribute, "", (int *, CUfunction_attribute, CUfunction)) \
  X(FuncSetAttribute, "", (CUfunction, CUfunction_attribute, int)) \
  X(GetErrorString, "", (CUresult, const char **)) \
  X(GraphDestroy, "", (CUgraph)) \
  X(GraphExecDestroy, "", (CUgraphExec)) \
  X(GraphInstantiateWithFlags, "", (CUgraphExec *, CUgraph, unsigned long long)) \
  X(GraphLaunch, "", (CUgraphExec, CUstream)) \
  X(GraphUpload, "", (CUgraphExec, CUstream)) \
  X(Init, "", (unsigned)) \
  X(LaunchKernelEx, "", (const CUlaunchConfig *, CUfunction, void **, void **)) \
  X(MemAlloc, "_v2", (CUdeviceptr *, size_t)) \
  X(MemFree, "_v2", (CUdeviceptr)) \
  X(MemFreeHost, "", (void *)) \
  X(MemHostAlloc, "", (void **, size_t, unsigned)) \
  X(MemHostGetDevicePointer, "_v2", (CUdeviceptr *, void *, unsigned)) \
  X(MemHostRegister, "_v2", (void *, size_t, unsigned)) \
  X(MemHostUnregister, "", (void *)) \
  X(Memcpy2DAsync, "_v2", (const CUDA_MEMCPY2D *, CUstream)) \
  X(MemcpyAsync, "", (CUdeviceptr, CUdeviceptr, size_t, CUstream)) \
  X(MemcpyDtoHAsync, "_v2", (void *, CUdeviceptr, size_t, CUstream)) \
  X(MemcpyHtoDAsync, "_v2", (CUdeviceptr, const void *, size_t, CUstream)) \
  X(MemsetD8Async, "", (CUdeviceptr, unsigned char, size_t, CUstream)) \
  X(ModuleGetFunction, "", (CUfunction *, CUmodule, const char *)) \
  X(ModuleLoadData, "", (CUmodule *, const void *)) \
  X(ModuleUnload, "", (CUmodule)) \
  X(StreamBeginCapture, "_v2", (CUstream, CUstreamCaptureMode)) \
  X(StreamCreate, "", (CUstream *, unsigned)) \
  X(StreamDestroy, "_v2", (CUstream)) \
  X(StreamEndCapture, "", (CUstream, CUgraph *)) \
  X(StreamQuery, "", (CUstream)) \
  X(StreamWaitEvent, "", (CUstream, CUevent, unsigned))

// Drivers before 12.4 lack this.
#define CUDA_OPTIONAL_FUNCTIONS(X) \
  X(FuncGetParamInfo, "", (CUfunction, size_t, size_t *, size_t *))

// And these, for conditional nodes.
#define NVIDIA_LOOP_CONSTANTS(X) \
  X(CU_GRAPH_COND_ASSIGN_DEFAULT, 1) \
  X(CU_GRAPH_COND_TYPE_WHILE, 1) \
  X(CU_GRAPH_NODE_TYPE_CONDITIONAL, 13)
#define CUDA_LOOP_FUNCTIONS(X) \
  X(GraphAddNode, "_v2", (CUgraphNode *, CUgraph, const CUgraphNode *, const CUgraphEdgeData *, size_t, \
                          CUgraphNodeParams *)) \
  X(GraphConditionalHandleCreate, "", (CUgraphConditionalHandle *, CUgraph, CUcontext, unsigned, unsigned)) \
  X(GraphCreate, "", (CUgraph *, unsigned)) \
  X(StreamBeginCaptureToGraph, "", (CUstream, CUgraph, const CUgraphNode *, const CUgraphEdgeData *, size_t, \
                                    CUstreamCaptureMode))

// X(result, name after "nvrtc", parameters)
#define NVRTC_FUNCTIONS(X) \
  X(nvrtcResult, CompileProgram, (nvrtcProgram, int, const char *const *)) \
  X(nvrtcResult, CreateProgram, (nvrtcProgram *, const char *, const char *, int, const char *const *, \
                                 const char *const *)) \
  X(nvrtcResult, DestroyProgram, (nvrtcProgram *)) \
  X(nvrtcResult, GetCUBIN, (nvrtcProgram, char *)) \
  X(nvrtcResult, GetCUBINSize, (nvrtcProgram, size_t *)) \
  X(const char *, GetErrorString, (nvrtcResult)) \
  X(nvrtcResult, GetProgramLog, (nvrtcProgram, char *)) \
  X(nvrtcResult, GetProgramLogSize, (nvrtcProgram, size_t *)) \
  X(nvrtcResult, Version, (int *, int *))

// X(result, name after "cublasLt", parameters)
#define CUBLAS_FUNCTIONS(X) \
  X(cublasStatus_t, Create, (cublasLtHandle_t *)) \
  X(cublasStatus_t, Destroy, (cublasLtHandle_t)) \
  X(const char *, GetStatusString, (cublasStatus_t)) \
  X(cublasStatus_t, Matmul, (cublasLtHandle_t, cublasLtMatmulDesc_t, const void *, const void *, \
                             cublasLtMatrixLayout_t, const void *, cublasLtMatrixLayout_t, const void *, const void *, \
                             cublasLtMatrixLayout_t, void *, cublasLtMatrixLayout_t, const cublasLtMatmulAlgo_t *, \
                             void *, size_t, CUstream)) \
  X(cublasStatus_t, MatmulAlgoGetHeuristic, (cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t, \
                                             cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, \
                                             cublasLtMatmulPreference_t, int, cublasLtMatmulHeuristicResult_t *, \
                                             int *)) \
  X(cublasStatus_t, MatmulDescCreate, (cublasLtMatmulDesc_t *, cublasComputeType_t, cudaDataType_t)) \
  X(cublasStatus_t, MatmulDescDestroy, (cublasLtMatmulDesc_t)) \
  X(cublasStatus_t, MatmulDescSetAttribute, (cublasLtMatmulDesc_t, cublasLtMatmulDescAttributes_t, const void *, \
                                             size_t)) \
  X(cublasStatus_t, MatmulPreferenceCreate, (cublasLtMatmulPreference_t *)) \
  X(cublasStatus_t, MatmulPreferenceDestroy, (cublasLtMatmulPreference_t)) \
  X(cublasStatus_t, MatmulPreferenceSetAttribute, (cublasLtMatmulPreference_t, cublasLtMatmulPreferenceAttributes_t, \
                                                   const void *, size_t)) \
  X(cublasStatus_t, MatrixLayoutCreate, (cublasLtMatrixLayout_t *, cudaDataType_t, uint64_t, uint64_t, int64_t)) \
  X(cublasStatus_t, MatrixLayoutDestroy, (cublasLtMatrixLayout_t)) \
  X(cublasStatus_t, MatrixLayoutSetAttribute, (cublasLtMatrixLayout_t, cublasLtMatrixLayoutAttribute_t, const void *, \
                                               size_t))
// clang-format on

#endif
