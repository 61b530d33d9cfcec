/* The table that the CUDA device shares with its kernels, through `find_device_interface`. It is
 * plain C and follows the rules of <tenon/abi.h>. */
#ifndef TENON_CUDA_INTERFACE_H
#define TENON_CUDA_INTERFACE_H

/* NOLINTBEGIN(modernize-*): this is C. */

#include <tenon/abi.h>

#define TENON_CUDA_INTERFACE "cuda.device"

/* What cudaLaunchKernel takes. */
typedef struct TenonCudaLaunch {
  uint32_t struct_size;
  uint32_t shared_bytes;
  uint32_t blocks[3];
  uint32_t threads[3];
  void* kernel;
  const void* const* arguments;
  void* stream;
} TenonCudaLaunch;

typedef struct TenonCudaDevice {
  uint32_t struct_size;
  int32_t index;        /* A kernel makes this GPU current before it calls CUDA. */
  int32_t architecture; /* 90 for compute capability 9.0. */
  int32_t multiprocessors;
  int64_t shared_bytes; /* The most shared memory that a block can ask for. */
  void* faults;         /* In device memory: the first argument of the prelude's `report_fault`. */
  void* self;
  /* The cudaKernel_t that `name`, such as "rows<float, 4>", stands for in `source`. The source
   * follows the prelude and is known by its address, so it must never move or change. The kernel is
   * compiled on first use, and lasts as long as the device. */
  TenonStatus (*find_kernel)(void* self, TenonContext* context, const char* source,
                             const char* name, void** kernel);
  /* Launches a kernel, or adds it to the calling thread's batch. */
  TenonStatus (*launch)(void* self, TenonContext* context, const TenonCudaLaunch* launch);
  /* Enqueues what that batch holds, as must be done before any other use of the stream. */
  TenonStatus (*flush)(void* self, TenonContext* context);
  /* A thread calls these around a capture, to keep the device's own device-wide waits out of it. */
  void (*enter_capture)(void);
  void (*leave_capture)(void);
} TenonCudaDevice;

/* NOLINTEND(modernize-*) */

#endif
