// The part of cuDNN's binary interface that we use. Where its headers are found, test_cudnn_lists.c checks each line.
#ifndef LEVADA_NN_CONV_CUDNN_LISTS_H
#define LEVADA_NN_CONV_CUDNN_LISTS_H

#define CUDNN_CONSTANTS(X)                                                                                             \
  X(CUDNN_STATUS_SUCCESS, 0)                                                                                           \
  X(CUDNN_DATA_FLOAT, 0)                                                                                               \
  X(CUDNN_TENSOR_NHWC, 1)                                                                                              \
  X(CUDNN_CROSS_CORRELATION, 1)                                                                                        \
  X(CUDNN_DEFAULT_MATH, 0)                                                                                             \
  X(CUDNN_FMA_MATH, 3)                                                                                                 \
  X(CUDNN_ACTIVATION_RELU, 1)                                                                                          \
  X(CUDNN_ACTIVATION_IDENTITY, 5)                                                                                      \
  X(CUDNN_PROPAGATE_NAN, 1)                                                                                            \
  X(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, 1)                                                               \
  X(CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, 1)                                                                            \
  X(CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, 1)

// Each returns a status. Enumerations are unsigned.
#define CUDNN_FUNCTIONS(X)                                                                                             \
  X(Create, (cudnnHandle_t *))                                                                                         \
  X(Destroy, (cudnnHandle_t))                                                                                          \
  X(SetStream, (cudnnHandle_t, CUstream))                                                                              \
  X(CreateTensorDescriptor, (cudnnTensorDescriptor_t *))                                                               \
  X(DestroyTensorDescriptor, (cudnnTensorDescriptor_t))                                                                \
  X(SetTensor4dDescriptor, (cudnnTensorDescriptor_t, unsigned, unsigned, int, int, int, int))                          \
  X(CreateFilterDescriptor, (cudnnFilterDescriptor_t *))                                                               \
  X(DestroyFilterDescriptor, (cudnnFilterDescriptor_t))                                                                \
  X(SetFilter4dDescriptor, (cudnnFilterDescriptor_t, unsigned, unsigned, int, int, int, int))                          \
  X(CreateConvolutionDescriptor, (cudnnConvolutionDescriptor_t *))                                                     \
  X(DestroyConvolutionDescriptor, (cudnnConvolutionDescriptor_t))                                                      \
  X(SetConvolution2dDescriptor, (cudnnConvolutionDescriptor_t, int, int, int, int, int, int, unsigned, unsigned))      \
  X(SetConvolutionMathType, (cudnnConvolutionDescriptor_t, unsigned))                                                  \
  X(CreateActivationDescriptor, (cudnnActivationDescriptor_t *))                                                       \
  X(DestroyActivationDescriptor, (cudnnActivationDescriptor_t))                                                        \
  X(SetActivationDescriptor, (cudnnActivationDescriptor_t, unsigned, unsigned, double))                                \
  X(GetConvolutionForwardWorkspaceSize, (cudnnHandle_t, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t,              \
                                         cudnnConvolutionDescriptor_t, cudnnTensorDescriptor_t, unsigned, size_t *))   \
  X(GetConvolutionBackwardFilterWorkspaceSize,                                                                         \
    (cudnnHandle_t, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t, cudnnConvolutionDescriptor_t,                    \
     cudnnFilterDescriptor_t, unsigned, size_t *))                                                                     \
  X(GetConvolutionBackwardDataWorkspaceSize,                                                                           \
    (cudnnHandle_t, cudnnFilterDescriptor_t, cudnnTensorDescriptor_t, cudnnConvolutionDescriptor_t,                    \
     cudnnTensorDescriptor_t, unsigned, size_t *))                                                                     \
  X(ConvolutionBiasActivationForward,                                                                                  \
    (cudnnHandle_t, const void *, cudnnTensorDescriptor_t, const void *, cudnnFilterDescriptor_t, const void *,        \
     cudnnConvolutionDescriptor_t, unsigned, void *, size_t, const void *, cudnnTensorDescriptor_t, const void *,      \
     cudnnTensorDescriptor_t, const void *, cudnnActivationDescriptor_t, cudnnTensorDescriptor_t, void *))             \
  X(ConvolutionBackwardFilter,                                                                                         \
    (cudnnHandle_t, const void *, cudnnTensorDescriptor_t, const void *, cudnnTensorDescriptor_t, const void *,        \
     cudnnConvolutionDescriptor_t, unsigned, void *, size_t, const void *, cudnnFilterDescriptor_t, void *))           \
  X(ConvolutionBackwardData,                                                                                           \
    (cudnnHandle_t, const void *, cudnnFilterDescriptor_t, const void *, cudnnTensorDescriptor_t, const void *,        \
     cudnnConvolutionDescriptor_t, unsigned, void *, size_t, const void *, cudnnTensorDescriptor_t, void *))

#endif
