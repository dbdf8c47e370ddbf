// NVIDIA's types and constants, in place of the toolkit's headers, and the search for the toolkit's libraries.
#ifndef LEVADA_DEVICE_NVIDIA_H
#define LEVADA_DEVICE_NVIDIA_H

#include "engine/device/cuda/nvidia_lists.h"
#include "engine/device/library.h"

typedef int CUdevice;
typedef unsigned long long CUdeviceptr, CUgraphConditionalHandle;
typedef unsigned CUresult, CUdevice_attribute, CUfunction_attribute, CUstreamCaptureMode, nvrtcResult, cublasStatus_t,
    cublasComputeType_t, cudaDataType_t, cublasLtMatmulDescAttributes_t, cublasLtMatmulPreferenceAttributes_t,
    cublasLtMatrixLayoutAttribute_t;

typedef struct cuda_context *CUcontext;
typedef struct cuda_event *CUevent;
typedef struct cuda_function *CUfunction;
typedef struct cuda_graph *CUgraph;
typedef struct cuda_graph_exec *CUgraphExec;
typedef struct cuda_graph_node *CUgraphNode;
typedef struct cuda_graph_edge CUgraphEdgeData;
typedef struct cuda_module *CUmodule;
typedef struct cuda_stream *CUstream;
typedef struct nvrtc_program *nvrtcProgram;
typedef struct cublas_handle *cublasLtHandle_t;
typedef struct cublas_operation *cublasLtMatmulDesc_t;
typedef struct cublas_preference *cublasLtMatmulPreference_t;
typedef struct cublas_layout *cublasLtMatrixLayout_t;
typedef uint64_t cublasLtMatmulAlgo_t; // The first word of `cublas_choice.algorithm`.
typedef cublas_choice cublasLtMatmulHeuristicResult_t;
typedef cuda_conditional_node CUgraphNodeParams;
typedef cuda_rows CUDA_MEMCPY2D;
typedef cuda_launch_config CUlaunchConfig;

enum {
#define X(name, value) name = (value),
  NVIDIA_CONSTANTS(X) NVIDIA_LOOP_CONSTANTS(X)
#undef X
};

// As library_open, for lib<name>.so.13 or .12, but none newer than the driver: on the loader's path, under $CUDA_HOME
// or under /usr/local/cuda.
levada_status toolkit_open(const char *name, const library_symbol *symbols, size_t count, void *table,
                           void **out_handle, levada_error *error);

#endif
