/* Tenon for hosts in any language: plain C11, with opaque handles.
 *
 * These rules hold for every declaration below.
 *  - A function returns null if it succeeds, and otherwise an error. It then gives no handle, but
 *    may have written to an array that was to take an output. A null or mismatched argument is such
 *    an error. Options may be null, and so may an empty list.
 *  - Every handle that a function gives, errors included, is the caller's, who ends it with
 *    `tenon_release`. Handles may end in any order: each keeps what it needs.
 *  - Other pointers that a function gives last as long as the handle that they came from.
 *  - A struct of options starts with its size, which the caller sets, and grows only at its end.
 *    Zero in any other field is the default.
 *  - Handles may be used on many threads at once, but a session on only one at a time.
 *  - Strings are UTF-8 and end in a zero byte. Callbacks may run on any thread.
 *  - A program built with this header runs with every later libtenon of its major version.
 */
#ifndef TENON_HOST_H
#define TENON_HOST_H

/* NOLINTBEGIN(modernize-*, performance-enum-size): this is C. */

#include <tenon/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The version of this interface. */
#define TENON_HOST_MAJOR 1
#define TENON_HOST_MINOR 0

typedef struct TenonError TenonError;
typedef struct TenonRuntime TenonRuntime;   /* Plugins, devices and threads. */
typedef struct TenonArray TenonArray;       /* A tensor on a device. */
typedef struct TenonModel TenonModel;       /* A graph that was read. */
typedef struct TenonFunction TenonFunction; /* A model that is ready to run. */
typedef struct TenonSession TenonSession;   /* A stream of calls of a function, with its state. */
typedef struct TenonStop TenonStop;         /* Lets one thread end the calls of others. */

struct DLManagedTensorVersioned;

/* The version of the interface that the library has. Either pointer may be null. */
void tenon_host_version(int32_t* major, int32_t* minor);

/* Ends a handle of any kind. Null is ignored. */
void tenon_release(void* handle);

/* An error's code, such as TENON_INVALID_INPUT, and its message, whose first line is the cause. For
 * null they are TENON_OK and "". */
TenonStatus tenon_error_code(const TenonError* error);
const char* tenon_error_message(const TenonError* error);

/* Runtimes and plugins. */

/* Two strings. */
typedef struct TenonPair {
  const char* first;
  const char* second;
} TenonPair;

typedef struct TenonRuntimeOptions {
  uint32_t struct_size;
  int32_t threads;                  /* 0 takes one per core, and 1 the calling thread alone. */
  int64_t memory_budget;            /* The most bytes that tensors may hold on each device. */
  uint32_t skips_installed_plugins; /* And those of TENON_PLUGIN_PATH. */
  uint32_t strict_placement;        /* Makes falling back from a device to the CPU an error. */
  int32_t plugin_folder_count;
  int32_t plugin_option_count;
  const char* const* plugin_folders;
  const TenonPair* plugin_options; /* Names and values, such as "cuda.tf32" and "on". */
  void* user;                      /* Is passed to each function below. */
  void (*log)(void* user, TenonLogLevel level, const char* message);
  /* Both or neither: the source of host memory for tensors. Null means that there is none left. */
  void* (*allocate)(void* user, size_t bytes, size_t alignment);
  void (*deallocate)(void* user, void* memory, size_t bytes);
  /* A pool of `threads` of the host's own. It calls `task(closure, index)` for each index below
   * `count`, on any threads and in any order, and returns when all have. */
  void (*run_tasks)(void* user, int32_t count, void (*task)(void*, int32_t), void* closure);
} TenonRuntimeOptions;

/* A library that was found or named. The library fills it, and it grows only at its end. */
typedef struct TenonPluginInfo {
  uint32_t struct_size;
  const char* name;
  const char* version;
  const char* path;
  const char* status; /* "loaded", "deferred" or "refused". */
  const char* reason; /* What it waits for, or why it was refused. */
} TenonPluginInfo;

TenonError* tenon_runtime_create(const TenonRuntimeOptions* options, TenonRuntime** runtime);
TenonError* tenon_runtime_load_plugin(TenonRuntime* runtime, const char* path);

/* Calls `visit` with each plugin, whose description lasts until it returns. */
TenonError* tenon_runtime_list_plugins(const TenonRuntime* runtime,
                                       void (*visit)(void* user, const TenonPluginInfo* plugin),
                                       void* user);

/* Gives the devices' cached memory back to the system. */
TenonError* tenon_runtime_trim(TenonRuntime* runtime);

/* Arrays. */

/* An array over the caller's own dense, row-major elements. The caller keeps them until the array,
 * and any view that `tenon_call` made of it, has ended. Models never keep or view their inputs. */
TenonError* tenon_array_wrap(const TenonRuntime* runtime, TenonDType dtype, int32_t rank,
                             const int64_t* shape, void* elements, TenonArray** array);

/* An array with a copy of such elements, on a device such as "cuda:1". Null is the host's. */
TenonError* tenon_array_copy(const TenonRuntime* runtime, const char* device, TenonDType dtype,
                             int32_t rank, const int64_t* shape, const void* elements,
                             TenonArray** array);

/* Its dtype, shape, strides and data, which lies on its device and is only for reading. */
TenonError* tenon_array_describe(const TenonArray* array, const TenonTensor** tensor);
TenonError* tenon_array_device(const TenonArray* array, const char** device);

/* Copies its elements, from any device, in row-major order. They must fill exactly `bytes`. */
TenonError* tenon_array_read(const TenonArray* array, TenonDType dtype, void* elements,
                             size_t bytes);

/* Takes over a DLPack tensor, without a copy. After an error it is still the caller's. Work on it
 * follows all that its device has been given so far, and is done before its deleter is called. */
TenonError* tenon_array_from_dlpack(const TenonRuntime* runtime,
                                    struct DLManagedTensorVersioned* managed, TenonArray** array);

/* Shares an array's elements, once its device has made them. The caller must call the result's
 * deleter, and may do so while its own work on them is still enqueued. */
TenonError* tenon_array_to_dlpack(const TenonArray* array,
                                  struct DLManagedTensorVersioned** managed);

/* Deadlines. A call that is ended fails with TENON_CANCELLED. */

typedef struct TenonRunOptions {
  uint32_t struct_size;
  double timeout;        /* In seconds. 0 sets none, and a negative one has passed. */
  const TenonStop* stop; /* May be null. */
} TenonRunOptions;

TenonError* tenon_stop_create(TenonStop** stop);

/* Ends every call that has this stop, now and later. */
TenonError* tenon_stop_request(TenonStop* stop);

/* Operators. */

/* Calls an operator by name. An input that is null is left out. It writes `output_count` arrays,
 * which may be views of the first input. Attributes cannot be graphs. */
TenonError* tenon_call(const TenonRuntime* runtime, const char* op, TenonArray* const* inputs,
                       int32_t input_count, const TenonAttribute* const* attributes,
                       int32_t attribute_count, TenonArray** outputs, int32_t output_count,
                       const TenonRunOptions* options);

/* Models. */

typedef struct TenonReadOptions {
  uint32_t struct_size;
  uint32_t maps_weights;  /* A file must then not change while anything made from it lives. */
  const char* parameters; /* A second file, for a format that keeps its weights apart. */
  const TenonRunOptions* limits; /* May be null. */
} TenonReadOptions;

TenonError* tenon_model_read_file(const TenonRuntime* runtime, const char* path,
                                  const TenonReadOptions* options, TenonModel** model);

/* It copies what it keeps. `name` is for messages, and may end in an extension. `parameters` are
 * the bytes of a second file, or null. */
TenonError* tenon_model_read_memory(const TenonRuntime* runtime, const char* name,
                                    const void* bytes, size_t byte_count, const void* parameters,
                                    size_t parameter_byte_count, const TenonRunOptions* options,
                                    TenonModel** model);

/* The ports as the file declares them. An optional input replaces a constant, if it is given. */
TenonError* tenon_model_inputs(const TenonModel* model, const TenonPort* const** ports,
                               int32_t* count);
TenonError* tenon_model_optional_inputs(const TenonModel* model, const TenonPort* const** ports,
                                        int32_t* count);
TenonError* tenon_model_outputs(const TenonModel* model, const TenonPort* const** ports,
                                int32_t* count);

/* What its reader warned of. */
TenonError* tenon_model_warnings(const TenonModel* model, const char* const** warnings,
                                 int32_t* count);

/* Functions. */

/* How much is done before a run: see the manual's architecture. All give the same results. */
typedef int32_t TenonMode;
enum { TENON_MODE_COMPILED = 0, TENON_MODE_GRAPH = 1, TENON_MODE_EAGER = 2 };

typedef struct TenonCompileOptions {
  uint32_t struct_size;
  TenonMode mode;
  const char* device;      /* Null is the host's. */
  int32_t plan_cache_size; /* How many sets of input shapes keep their plan. */
  int32_t state_count;
  const TenonPair* state; /* Each input that a session gives, and the output that it is next. */
} TenonCompileOptions;

/* An array by name. Among outputs, a null array asks for a new one, and any other is written. */
typedef struct TenonBinding {
  const char* name;
  TenonArray* array;
} TenonBinding;

TenonError* tenon_model_compile(const TenonModel* model, const TenonCompileOptions* options,
                                TenonFunction** function);

/* Gives the outputs that are named, which need not be all. */
TenonError* tenon_function_run(const TenonFunction* function, const TenonBinding* inputs,
                               int32_t input_count, TenonBinding* outputs, int32_t output_count,
                               const TenonRunOptions* options);

/* Makes the plan for inputs of these names and shapes. Any other takes what the model declares. */
TenonError* tenon_function_warm(const TenonFunction* function, const TenonPort* const* inputs,
                                int32_t input_count, const TenonRunOptions* options);

/* Drops the cached plans. */
TenonError* tenon_function_trim(const TenonFunction* function);

/* Sessions. A function that fails leaves the state as it was. */

TenonError* tenon_session_create(const TenonFunction* function, TenonSession** session);

/* The copy goes on from the same state, on its own. */
TenonError* tenon_session_copy(const TenonSession* session, TenonSession** copy);

/* Is like `tenon_function_run`, without the inputs and outputs that are state. */
TenonError* tenon_session_run(TenonSession* session, const TenonBinding* inputs,
                              int32_t input_count, TenonBinding* outputs, int32_t output_count,
                              const TenonRunOptions* options);

/* These copy parts of the state, which have the names of their inputs, out and in. */
TenonError* tenon_session_read_state(const TenonSession* session, TenonBinding* parts,
                                     int32_t part_count);
TenonError* tenon_session_set_state(TenonSession* session, const TenonBinding* parts,
                                    int32_t part_count);

/* Forgets the state, so that the next call is like the first. */
TenonError* tenon_session_reset(TenonSession* session);

/* How long the state that grows has become, and cutting it back. */
TenonError* tenon_session_length(const TenonSession* session, int64_t* length);
TenonError* tenon_session_truncate(TenonSession* session, int64_t length);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, performance-enum-size) */

#endif
