/* A user's kernel, as a plugin gets it. docs/device-api.md defines the op "custom". */
#ifndef MINDCORE_CUSTOM_H
#define MINDCORE_CUSTOM_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this header is C. */
#include <stddef.h>
#include <stdint.h>

/* Each array has an entry for each input, then each output. Any result but 0 is a failure. */
typedef int (*McCustomFunction)(int count, void** operands, int* ranks, int64_t** shapes,
                                const char** dtypes, void* stream, void* extra);

/* The attribute "kernel" holds the address of one, which lives until the process ends. It has
 * either a function or source. */
typedef struct McCustomKernel {
  size_t struct_size;
  const char* name;          /* an identifier */
  McCustomFunction function; /* works on the host's memory */
  void* extra;               /* its last argument */
  const char* source;        /* CUDA C++ that defines `name` as a __device__ function */
} McCustomKernel;
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif /* MINDCORE_CUSTOM_H */
