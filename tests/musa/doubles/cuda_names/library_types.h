// The names that the shared arithmetic takes from NVIDIA's header of this name.
#pragma once

// NOLINTNEXTLINE(readability-identifier-naming, performance-enum-size)
enum cudaDataType { CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_16BF };
