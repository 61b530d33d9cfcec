/* The Tenon plugin ABI: plain C11, one entry point, and a table of host functions.
 *
 * These rules hold for every declaration below.
 *  - A struct starts with its size and grows only at its end. Whoever fills one sets
 *    `struct_size`; fields beyond it read as zero. Structs are never nested by value.
 *  - Memory is freed by the side that made it. Pointers in a call last until the call returns.
 *    The host copies whatever it is handed, apart from function pointers and `data` pointers.
 *  - A callback fails by calling `fail` and returning its result. The first failure recorded in a
 *    context sticks, whatever the callback does or returns afterwards.
 *  - Callbacks may run on several threads at once. No exception may cross the boundary.
 *  - Strings are UTF-8 and end in a zero byte.
 */
#ifndef TENON_ABI_H
#define TENON_ABI_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, bugprone-macro-parentheses): this is C. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The ABI that this header describes. */
#define TENON_ABI_MAJOR 1
#define TENON_ABI_MINOR 1

/* The highest rank of a tensor. */
#define TENON_MAX_RANK 32

/* The most elements of an integer tensor whose contents inference follows. */
#define TENON_MAX_TRACKED_ELEMENTS 64

/* The alignment in bytes of workspace, kernel state and packed constants. */
#define TENON_ALIGNMENT 64

/* How a call ended. */
typedef int32_t TenonStatus;
enum {
  TENON_OK = 0,
  TENON_DECLINED = 1, /* No failure: the host tries its next choice. */
  TENON_INVALID_INPUT = 2,
  TENON_UNSUPPORTED = 3,
  TENON_CANCELLED = 4,
  TENON_OUT_OF_MEMORY = 5,
  TENON_PLUGIN_FAULT = 6,
  TENON_IO_ERROR = 7,
  TENON_DEVICE_ERROR = 8
};

/* How much a log message matters. */
typedef int32_t TenonLogLevel;
enum { TENON_LOG_DEBUG = 0, TENON_LOG_INFO = 1, TENON_LOG_WARNING = 2 };

/* An element type, laid out as in DLPack. A bool is one byte, 0 or 1. */
typedef int32_t TenonDType;
enum {
  TENON_DTYPE_UNKNOWN = 0,
  TENON_BOOL = 1,
  TENON_INT8 = 2,
  TENON_INT16 = 3,
  TENON_INT32 = 4,
  TENON_INT64 = 5,
  TENON_UINT8 = 6,
  TENON_UINT16 = 7,
  TENON_UINT32 = 8,
  TENON_UINT64 = 9,
  TENON_FLOAT16 = 10,
  TENON_BFLOAT16 = 11,
  TENON_FLOAT32 = 12,
  TENON_FLOAT64 = 13
};

/* A set of dtypes, one bit each. No set means "any": a later dtype is never in an older set. */
typedef uint64_t TenonDTypeSet;
#define TENON_DTYPE_BIT(dtype) (UINT64_C(1) << (dtype))

/* A size or an integer element: the number itself, or else a handle to an expression over symbols.
 * Handles are the 2^40 values from TENON_DIM_UNKNOWN up, which are no valid size. They belong to
 * the callback that was given them. TENON_DIM_UNKNOWN itself is a number of which nothing is known,
 * so two of them need not be equal. */
typedef int64_t TenonDim;
#define TENON_DIM_UNKNOWN (-INT64_C(0x5A5A5B0000000000))
#define TENON_DIM_IS_KNOWN(dim) ((((uint64_t)(dim) - (uint64_t)TENON_DIM_UNKNOWN) >> 40) != 0)

/* The rank of a tensor whose rank is unknown. Rank 0 is a scalar. */
#define TENON_RANK_UNKNOWN (-1)

/* Arithmetic on dims. */
typedef int32_t TenonDimOperation;
enum {
  TENON_DIM_ADD = 0,
  TENON_DIM_SUBTRACT = 1,
  TENON_DIM_MULTIPLY = 2,
  TENON_DIM_FLOOR_DIVIDE = 3,
  TENON_DIM_MAX = 4,
  TENON_DIM_MIN = 5,
  TENON_DIM_BROADCAST = 6
};

/* What a value holds. A plugin is only given the kinds that its schema asks for. */
typedef int32_t TenonValueKind;
enum { TENON_KIND_TENSOR = 0 };

enum {
  TENON_TENSOR_DENSE = 1,   /* Row-major, with no gaps. */
  TENON_TENSOR_CONSTANT = 2 /* The same in every run, so `pack` accepts it. */
};

/* A tensor, or what is known of one. Shape and dtype hooks must not read `strides` or `data`. */
typedef struct TenonTensor {
  uint32_t struct_size;
  TenonValueKind kind;
  TenonDType dtype;
  int32_t rank;
  TenonDim* shape;
  int64_t* strides; /* In elements; zero and negative are allowed. */
  void* data;       /* The element at index 0, aligned for its dtype. */
  uint64_t flags;
} TenonTensor;

/* A graph held in an attribute. Its captures are explicit inputs. */
typedef struct TenonGraph TenonGraph;

/* The type of an attribute, and the fields of TenonAttribute that hold it. */
typedef int32_t TenonAttributeKind;
enum {
  TENON_ATTRIBUTE_ABSENT = 0, /* An optional attribute that was left out. */
  TENON_ATTRIBUTE_BOOL = 1,   /* integer */
  TENON_ATTRIBUTE_INT = 2,    /* integer */
  TENON_ATTRIBUTE_FLOAT = 3,  /* real */
  TENON_ATTRIBUTE_STRING = 4, /* data: `count` bytes, then a zero */
  TENON_ATTRIBUTE_DTYPE = 5,  /* integer */
  TENON_ATTRIBUTE_INTS = 6,   /* data: `count` int64_t */
  TENON_ATTRIBUTE_FLOATS = 7, /* data: `count` double */
  TENON_ATTRIBUTE_SIZES = 8,  /* data: `count` TenonDim; inference fills in the unknown ones */
  TENON_ATTRIBUTE_TENSOR = 9, /* data: a dense TenonTensor in host memory */
  TENON_ATTRIBUTE_GRAPH = 10  /* data: a TenonGraph */
};

/* A named constant argument of a call. */
typedef struct TenonAttribute {
  uint32_t struct_size;
  TenonAttributeKind kind;
  const char* name;
  int64_t integer;
  double real;
  const void* data;
  int64_t count;
} TenonAttribute;

/* Comes with every callback, and names it to the host's functions. */
typedef struct TenonContext {
  uint32_t struct_size;
  uint32_t reserved;
  void* state; /* What the plugin's entry point left for this runtime. */
  void* data;  /* The `data` of the definition that the callback belongs to. */
} TenonContext;

/* The arguments and results of one call of an operator. */
typedef struct TenonOperands {
  uint32_t struct_size;
  int32_t attribute_count;
  int32_t input_count;
  int32_t output_count;
  const TenonAttribute* const* attributes; /* Validated, in the schema's order. */
  const TenonTensor* const* inputs;        /* Null for an absent optional input. */
  TenonTensor* const* outputs;
} TenonOperands;

/* The call of a dtype hook, which runs once every input's dtype is known and allowed by its slot.
 * It sets each output's dtype, and may not depend on shapes. */
typedef struct TenonDTypeCall {
  uint32_t struct_size;
  uint32_t reserved;
  TenonContext* context;
  const TenonOperands* operands;
  /* Each input's dtype. Changing one has the host convert that input before the operator runs. */
  TenonDType* input_dtypes;
} TenonDTypeCall;

/* The call of a shape hook. Each output arrives with an unknown rank and room for TENON_MAX_RANK
 * dims, and the hook writes what it can tell. For known inputs that must be everything. */
typedef struct TenonShapeCall {
  uint32_t struct_size;
  uint32_t tracks_contents; /* Whether `set_contents` would be of use. */
  TenonContext* context;
  const TenonOperands* operands;
  /* Per input, its elements in row-major order, or null while unknown: TenonDim for integers and
   * bools, double for floats. Only slots marked TENON_SLOT_CONTENTS are sure to get them. */
  const void* const* contents;
} TenonShapeCall;

/* The call of a view hook, which describes each output as a part of input 0 by writing its strides
 * and offset. If it declines, the host asks again with a dense copy, and then looks for a kernel.
 * Only inputs marked TENON_SLOT_CONTENTS have data. It is not called when all outputs are empty. */
typedef struct TenonViewCall {
  uint32_t struct_size;
  uint32_t reserved;
  TenonContext* context;
  const TenonOperands* operands;
  int64_t* offsets; /* Per output, in elements from the data of input 0. */
} TenonViewCall;

/* Handles the items from `begin` up to `end`. No two tasks of one loop run at once with the same
 * `worker`, which is below TenonThreads.count. */
typedef void (*TenonTask)(void* closure, int64_t begin, int64_t end, int32_t worker);

/* The threads that a kernel may borrow. */
typedef struct TenonThreads {
  uint32_t struct_size;
  int32_t count;
  void* pool;
  /* Covers [0, total) in pieces of at least `grain` items, and returns when all are done. It may be
   * nested, and runs a single piece on the calling thread. */
  void (*parallel_for)(void* pool, int64_t total, int64_t grain, TenonTask task, void* closure);
} TenonThreads;

/* A run of elements for an elementwise body: dense, in host memory, and of one length. The output
 * may be the very memory of an input. */
typedef struct TenonBlock {
  uint32_t struct_size;
  int32_t attribute_count;
  const TenonAttribute* const* attributes;
  int64_t count;
  const void* const* inputs;
  void* output;
  const TenonDType* input_dtypes;
  TenonDType output_dtype;
  int32_t input_count;
  void* data; /* The body's `data`. */
} TenonBlock;

/* What an elementwise operator does to one element, in the form that a device understands. With a
 * body the operator needs no kernel on that device, and fuses with its neighbours. */
typedef struct TenonBodyDef {
  uint32_t struct_size;
  int32_t op_version;
  const char* op;
  const char* device;
  TenonDTypeSet dtypes;
  int32_t priority;
  int32_t revision;
  void* data;
  void (*block)(const TenonBlock* block); /* For devices with host memory. */
  const char* expression;                 /* Source text over the input and attribute names. */
  const char* preamble;                   /* Source text that the expression needs, or null. */
  uint64_t flags;                         /* Since 1.1: TENON_KERNEL_YIELDS, or 0. */
} TenonBodyDef;

/* One operator of a group. */
typedef struct TenonGroupStep {
  uint32_t struct_size;
  TenonDType dtype;         /* Of its result. */
  const TenonBodyDef* body; /* Lives as long as the runtime, so its address identifies it. */
  int32_t attribute_count;
  int32_t operand_count;
  const TenonAttribute* const* attributes;
  const int32_t* operands; /* An input's index, or the input count plus an earlier step's. */
  const char* const* operand_names;
} TenonGroupStep;

/* Elementwise operators to run as one kernel. The inputs broadcast to the only output, which is the
 * last step's result. It may be the very memory of a dense input of its shape and dtype. */
typedef struct TenonGroup {
  uint32_t struct_size;
  int32_t step_count;
  const TenonGroupStep* const* steps;
} TenonGroup;

enum {
  TENON_CALL_PLANNED = 1 /* The prepared state serves many runs, so tuning may pay. */
};

/* The call of a kernel's `prepare` or `run`. Neither happens when all outputs are empty.
 * `prepare` sees dtypes, shapes, strides and flags, and data only in TENON_SLOT_CONTENTS inputs.
 * `run` gets dense outputs, and must write all of them. */
typedef struct TenonKernelCall {
  uint32_t struct_size;
  uint32_t flags;
  TenonContext* context;
  const TenonOperands* operands;
  const TenonThreads* threads;
  void* device;             /* What the device's `open` made. */
  void* stream;             /* Where to enqueue work; null on a device without streams. */
  void* state;              /* `state_bytes` of memory that `prepare` fills and `run` reads. */
  uint64_t workspace_bytes; /* Set by `prepare`. */
  void* workspace;          /* Device memory for one `run`. */
  const TenonGroup* group;  /* For a device's fusion kernel; otherwise null. */
} TenonKernelCall;

enum {
  TENON_KERNEL_STRIDED = 1,     /* Takes inputs of any strides; otherwise they are made dense. */
  TENON_KERNEL_SYNCHRONIZES = 2 /* Waits for its stream, and so cannot be recorded. */
};

/* A flag of a kernel or body for another plugin's operator, since 1.1: rewrites may replace the
 * calls that it wins. Without the flag they leave those calls alone. */
enum { TENON_KERNEL_YIELDS = 4 };

/* An implementation of any plugin's operator. The highest priority goes first, then plugin names in
 * order. */
typedef struct TenonKernelDef {
  uint32_t struct_size;
  int32_t op_version;
  const char* op;
  const char* device;
  TenonDTypeSet dtypes; /* Matched against the key dtype: see TENON_SLOT_KEY. */
  int32_t priority;
  int32_t revision; /* Calls that set a slot of a later revision skip this kernel. */
  uint64_t flags;
  uint64_t state_bytes;
  void* data;
  TenonStatus (*prepare)(TenonKernelCall* call); /* Optional; may decline. */
  TenonStatus (*run)(TenonKernelCall* call);
  void (*release)(void* state); /* Optional; undoes a `prepare` that succeeded. */
} TenonKernelDef;

/* Writes the packed form of a constant to `packed`, in the device's memory, on the call's stream.
 */
typedef TenonStatus (*TenonPacker)(void* closure, const TenonTensor* constant, void* packed);

/* Since 1.1: undoes a packer. It writes every element of `constant`, which has the dtype, shape and
 * strides that the packer saw. Both are in host memory. */
typedef void (*TenonUnpacker)(const void* packed, const TenonTensor* constant,
                              const TenonThreads* threads);

/* Builds a graph, or executes each call at once. */
typedef struct TenonBuilder TenonBuilder;

/* A value of one builder. Zero stands for an absent one. */
typedef uint64_t TenonValue;

/* A call of an operator: one that a builder is asked to add, or one that it shows. */
typedef struct TenonNode {
  uint32_t struct_size;
  int32_t op_version; /* To add: the highest version to accept, or 0 for any. */
  const char* op;
  const char* name; /* Optional. */
  int32_t attribute_count;
  int32_t input_count;
  int32_t output_count;
  int32_t reserved;
  /* To add: in any order, and numbers may stand for a TENON_SLOT_CONTENTS input of their name. */
  const TenonAttribute* const* attributes;
  const TenonValue* inputs;
  TenonValue* outputs;
  const char* const* output_names; /* Optional. */
} TenonNode;

/* The call of a decomposition, gradient or rewrite of `node`. Each may decline. Since 1.1, a
 * gradient that declines and has saved every input leaves the call to its decomposition. */
typedef struct TenonBuildCall {
  uint32_t struct_size;
  uint32_t executes; /* Whether the builder runs calls at once, so that all contents can be read. */
  TenonContext* context;
  TenonBuilder* builder;
  const TenonNode* node; /* In a decomposition, its outputs are good for their types. */
  const TenonValue* output_gradients; /* For a gradient: one per floating-point output. */
  const uint8_t* wanted;              /* For a gradient: per input, whether one is asked for. */
  /* To fill: what stands for each output, or each input's gradient (absent means zeros). An
   * elementwise operator's gradients may keep the output's shape and dtype. */
  TenonValue* results;
  /* Since 1.1. For a gradient: per output, whether any gradient reaches it; null if one reaches
   * all. The others' are zeros, which an infinite slope would turn into NaN. */
  const uint8_t* reached;
} TenonBuildCall;

enum {
  TENON_SLOT_OPTIONAL = 1,
  TENON_SLOT_VARIADIC = 2, /* Only the last slot. One or more values, or any number if optional. */
  TENON_SLOT_CONTENTS = 4, /* The hooks read its elements. It stays dense, in host memory. */
  TENON_SLOT_SHAPE_ONLY = 8, /* Its elements are never read, and it may have no data. */
  TENON_SLOT_KEY = 16,       /* Its dtype picks the kernel. By default that is the first input
                                that is neither CONTENTS nor SHAPE_ONLY, or else output 0. */
  TENON_SLOT_SAVED = 32      /* The gradient reads its elements, and not just its shape. */
};

/* An input or output of an operator. */
typedef struct TenonSlotDef {
  uint32_t struct_size;
  uint32_t flags;
  const char* name;
  TenonDTypeSet dtypes; /* Of an input. */
  TenonValueKind kind;
  int32_t revision;   /* The revision of the schema that added it; the first is 0. */
  const char* reuses; /* Of an output: an input whose memory the host may give it, or null. */
} TenonSlotDef;

/* An attribute of an operator. */
typedef struct TenonAttributeDef {
  uint32_t struct_size;
  TenonAttributeKind kind;
  const char* name;
  const TenonAttribute* default_value; /* Null if it is required; ABSENT if it is optional. */
  int32_t revision;
  uint32_t has_range; /* Whether its numbers must lie from `minimum` to `maximum`. */
  double minimum;
  double maximum;
  const char* choices; /* The strings allowed, separated by '|', or null. */
} TenonAttributeDef;

enum {
  TENON_OPERATOR_ELEMENTWISE = 1,    /* Maps broadcast inputs to one output; may have bodies. */
  TENON_OPERATOR_DATA_DEPENDENT = 2, /* Its shape hook may leave sizes open for known inputs. */
  TENON_OPERATOR_SIDE_EFFECTS = 4,   /* Never folded, merged, dropped, skipped or reordered. */
  TENON_OPERATOR_ON_HOST = 8,        /* Runs on the host's device, wherever its inputs are. */
  TENON_OPERATOR_CONVERTS = 16       /* Takes one input and one dtype: the host converts with it. */
};

/* More flags of an operator, since 1.1. */
enum {
  TENON_OPERATOR_INTERNAL = 32, /* Only rewrites make it, so bindings and references omit it. */
  /* Reduces input 0 over the axes that input 1 lists, in any order, or else over all. They stay
   * with size 1 if the attribute "keepdims" is true. Any further input is a scalar. */
  TENON_OPERATOR_REDUCES = 64,
  /* Its inputs and its one output have one rank, and it treats all axes alike but the one that the
   * attribute "axis" names. */
  TENON_OPERATOR_ALONG_AXIS = 128,
  /* The compiler may show its decomposition sizes as symbols, and gives it numbers if it then
   * declines. Without the flag it always gets numbers there. */
  TENON_OPERATOR_TAKES_SYMBOLS = 256,
  /* Its one output is its inputs, laid end to end along the axis that the attribute "axis" names.
   * A session then appends to input 0 in place, where that is its state. */
  TENON_OPERATOR_JOINS = 512
};

/* The stages of the project's rewrites, since 1.1. */
enum {
  TENON_STAGE_CLEAN_UP = 0,     /* Drops and merges calls that change nothing. */
  TENON_STAGE_RECOGNITION = 10, /* Finds operators that were written out, and folds constants in. */
  TENON_STAGE_EPILOGUE = 20,    /* Has a call take in those that follow it. */
  TENON_STAGE_LAYOUT = 30,      /* Orders axes as a device likes them. */
  TENON_STAGE_JOINING = 40      /* Joins calls whose layout is settled. */
};

/* An operator: its schema and hooks. */
typedef struct TenonOperatorDef {
  uint32_t struct_size;
  int32_t version;  /* From 1. */
  const char* name; /* "name", or "namespace.name". */
  const char* doc;
  const char* example_arguments; /* Such as "[1., 2.], [3., 4.], axis=1". */
  const char* example_results;   /* Such as "[[1., 3.], [2., 4.]]". */
  const char* symbol;            /* The host language's operator for it, such as "+", or null. */
  uint32_t flags;
  int32_t input_count;
  int32_t output_count;
  int32_t attribute_count;
  const TenonSlotDef* const* inputs;
  const TenonSlotDef* const* outputs;
  const TenonAttributeDef* const* attributes;
  void* data;
  TenonStatus (*infer_shapes)(TenonShapeCall* call); /* Mandatory. */
  TenonStatus (*infer_dtypes)(TenonDTypeCall* call); /* Mandatory. */
  /* Mandatory with a variadic output. The operands hold only the attributes. */
  TenonStatus (*count_outputs)(TenonContext* context, const TenonOperands* operands,
                               int32_t* count);
  TenonStatus (*view)(TenonViewCall* call);
  TenonStatus (*decompose)(TenonBuildCall* call);
  TenonStatus (*gradient)(TenonBuildCall* call);
} TenonOperatorDef;

enum {
  /* Since 1.1: it may be shown sizes as symbols, and what it then does holds whatever they stand
   * for. Otherwise a function in which it meets one is compiled anew for each shape. */
  TENON_REWRITE_TAKES_SYMBOLS = 1
};

/* A rule that the compiler tries on every call of `op`. Stages run in rising order, each until
 * nothing changes. Its results must have the dtypes and shapes of the outputs they replace. */
typedef struct TenonRewriteDef {
  uint32_t struct_size;
  int32_t stage;
  const char* name;
  const char* op;
  const char* device; /* Null for every device. */
  void* data;
  TenonStatus (*apply)(TenonBuildCall* call);
  uint64_t flags; /* Since 1.1. */
  /* Since 1.1: unless it is 0, the rule ignores `op`, and is tried on every operator that has all
   * of these TENON_OPERATOR flags. */
  uint64_t traits;
} TenonRewriteDef;

/* Which of a copy's ends are in the device's memory. */
typedef int32_t TenonCopyKind;
enum { TENON_COPY_TO_DEVICE = 0, TENON_COPY_TO_HOST = 1, TENON_COPY_ON_DEVICE = 2 };

/* The call of a device's function. */
typedef struct TenonDeviceCall {
  uint32_t struct_size;
  int32_t index;
  TenonContext* context;
  void* device;                /* Set by `open`. */
  void* stream;                /* Set by `open`, unless the host brought its own. */
  const TenonThreads* threads; /* Set by `open`, if it has threads and the host brought none. */
} TenonDeviceCall;

enum {
  TENON_DEVICE_HOST_MEMORY = 1 /* Its memory is the host's. Such a device is the default one. */
};

/* A kind of device. All work is ordered by the call's stream. `open`, `allocate`, `deallocate` and
 * `copy` are mandatory. */
typedef struct TenonDeviceDef {
  uint32_t struct_size;
  uint32_t flags;
  const char* name;
  int64_t dlpack_type; /* Its DLDeviceType. */
  void* data;
  /* How many there are. Fails, with the reason, if there is none. Null means one. */
  TenonStatus (*count)(TenonContext* context, int32_t* count);
  TenonStatus (*open)(TenonDeviceCall* call);
  void (*close)(TenonDeviceCall* call);
  /* Memory is aligned to at least TENON_ALIGNMENT. `bytes` is never 0. */
  TenonStatus (*allocate)(TenonDeviceCall* call, uint64_t bytes, void** memory);
  void (*deallocate)(TenonDeviceCall* call, void* memory, uint64_t bytes);
  void (*trim)(TenonDeviceCall* call); /* Gives cached memory back. */
  /* Is done with host memory on return: a copy to the host waits for the stream. */
  TenonStatus (*copy)(TenonDeviceCall* call, TenonCopyKind kind, void* to, const void* from,
                      uint64_t bytes);
  /* Copies a tensor of any strides to a dense one. Without it the host does so in its memory. */
  TenonStatus (*make_dense)(TenonDeviceCall* call, const TenonTensor* from, const TenonTensor* to);
  /* Waits for the stream, and reports a failure of the work on it. */
  TenonStatus (*synchronize)(TenonDeviceCall* call);
  /* Makes an event that follows the work enqueued so far. */
  TenonStatus (*record_event)(TenonDeviceCall* call, void** event);
  /* Holds later work back until an event, from any stream of this kind of device, has passed. */
  TenonStatus (*wait_event)(TenonDeviceCall* call, void* event);
  void (*release_event)(TenonDeviceCall* call, void* event);
  /* Makes a stream on which work is recorded instead of run. May decline. */
  TenonStatus (*begin_recording)(TenonDeviceCall* call, void** stream);
  /* Disposes of that stream, whatever happens. Declines if the work cannot be replayed. */
  TenonStatus (*end_recording)(TenonDeviceCall* call, void* stream, void** recording);
  TenonStatus (*replay)(TenonDeviceCall* call, void* recording);
  void (*release_recording)(TenonDeviceCall* call, void* recording);
  /* A table that the device shares with its kernels, or null if it has none of that name. */
  const void* (*find_interface)(TenonDeviceCall* call, const char* name);
  /* Runs groups, given strided inputs. When it declines a group, it is asked for each step. */
  const TenonKernelDef* fusion;
} TenonDeviceDef;

/* Bytes to read or write: a file or a piece of memory. */
typedef struct TenonStream {
  uint32_t struct_size;
  uint32_t reserved;
  const char* name; /* For messages; it ends in the extension, if there is one. */
  uint64_t length;
} TenonStream;

/* An input or output as its file declares it. A named size may vary from its usual number. */
typedef struct TenonPort {
  uint32_t struct_size;
  TenonValueKind kind;
  const char* name;
  TenonDType dtype;
  int32_t rank;
  const TenonDim* shape;         /* Numbers, or TENON_DIM_UNKNOWN. */
  const char* const* size_names; /* Optional: per axis, the size's name or null. */
} TenonPort;

/* The call of a reader. A file of tensors is read as a graph whose outputs are constants. The
 * builder knows each value's dtype, if its inputs' are known, but the shapes of constants alone. */
typedef struct TenonReadCall {
  uint32_t struct_size;
  uint32_t reserved;
  TenonContext* context;
  TenonBuilder* builder;
  TenonStream* source;
  TenonStream* parameters; /* A second file that the user named, or null. */
} TenonReadCall;

/* The call of a writer of tensors, which are dense and in host memory. */
typedef struct TenonWriteCall {
  uint32_t struct_size;
  int32_t count;
  TenonContext* context;
  TenonStream* sink;
  const char* const* names;
  const TenonTensor* const* tensors;
} TenonWriteCall;

/* The call of a writer of a graph, which it looks into with `show_graph`. */
typedef struct TenonWriteGraphCall {
  uint32_t struct_size;
  uint32_t reserved;
  TenonContext* context;
  TenonStream* sink;
  const TenonGraph* graph;
} TenonWriteGraphCall;

/* A graph as a writer sees it. Each node follows those that make its inputs, and has inputs that
 * need no conversion. A value that no node makes is an input or a constant. */
typedef struct TenonGraphView {
  uint32_t struct_size;
  int32_t input_count;
  int32_t output_count;
  int32_t node_count;
  TenonBuilder* builder; /* Describes and reads the values, and adds none. */
  const TenonPort* const* inputs;
  const TenonValue* input_values;
  const TenonPort* const* outputs;
  const TenonValue* output_values;
  const TenonNode* const* nodes;
} TenonGraphView;

/* A file format. Each function is optional. */
typedef struct TenonFormatDef {
  uint32_t struct_size;
  uint32_t reserved;
  const char* name;
  const char* extensions; /* Separated by spaces: ".npy .npz". */
  void* data;
  /* Declines unless a file's first bytes, at most 4096, carry the format's signature. */
  TenonStatus (*probe)(TenonContext* context, const void* head, uint64_t length);
  TenonStatus (*read_graph)(TenonReadCall* call);
  TenonStatus (*read_tensors)(TenonReadCall* call);
  TenonStatus (*write_tensors)(TenonWriteCall* call);
  TenonStatus (*write_graph)(TenonWriteGraphCall* call);
  /* Declines an operator that `write_graph` would rather be shown the decomposition of. */
  TenonStatus (*writes_operator)(TenonContext* context, const char* op, int32_t version);
} TenonFormatDef;

/* A table of functions that this ABI does not describe. A host that does not know the name ignores
 * it, or refuses the plugin if it must be understood. */
typedef struct TenonInterfaceDef {
  uint32_t struct_size;
  uint32_t must_understand;
  const char* name;
  const void* table;
} TenonInterfaceDef;

/* The host's functions. One that fails has recorded why in the context: return its status. */
typedef struct TenonHost {
  uint32_t struct_size;
  uint16_t abi_major;
  uint16_t abi_minor;

  /* In every callback. */

  /* Records a failure and returns `status`. The message's first line is the cause, and any further
   * lines are details. */
  TenonStatus (*fail)(TenonContext* context, TenonStatus status, const char* message);
  void (*log)(TenonContext* context, TenonLogLevel level, const char* message);
  /* Fails if the call was cancelled or is past its deadline. */
  TenonStatus (*check_cancelled)(TenonContext* context);
  /* A string option of the runtime, or null. */
  const char* (*option)(TenonContext* context, const char* name);
  /* An optional table of the host, or null. */
  const void* (*find_interface)(TenonContext* context, const char* name);

  /* In the entry point. Nothing takes effect unless it succeeds. */

  TenonStatus (*add_operator)(TenonContext* context, const TenonOperatorDef* definition);
  TenonStatus (*add_kernel)(TenonContext* context, const TenonKernelDef* definition);
  TenonStatus (*add_body)(TenonContext* context, const TenonBodyDef* definition);
  TenonStatus (*add_rewrite)(TenonContext* context, const TenonRewriteDef* definition);
  TenonStatus (*add_device)(TenonContext* context, const TenonDeviceDef* definition);
  TenonStatus (*add_format)(TenonContext* context, const TenonFormatDef* definition);
  TenonStatus (*add_interface)(TenonContext* context, const TenonInterfaceDef* definition);

  /* On the thread of a callback that was given dims. */

  /* Gives TENON_DIM_UNKNOWN for a result that overflows or is too involved to follow. */
  TenonDim (*dim_apply)(TenonDimOperation operation, TenonDim left, TenonDim right);
  /* Bounds that surely hold; INT64_MIN and INT64_MAX stand for none. */
  void (*dim_bounds)(TenonDim dim, int64_t* lowest, int64_t* highest);
  /* Writes a dim as text, cut to fit `capacity` bytes with its zero. */
  void (*dim_text)(TenonDim dim, char* text, size_t capacity);

  /* In shape hooks. */

  /* States that two sizes are equal, and writes the better known to `unified`. A provable
   * difference is a failure that cites `rule`, and `axis` unless it is negative. */
  TenonStatus (*unify)(TenonShapeCall* call, TenonDim left, TenonDim right, const char* rule,
                       int32_t axis, TenonDim* unified);
  /* States the shape of an input whose rank is unknown. */
  void (*refine_input)(TenonShapeCall* call, int32_t input, int32_t rank, const TenonDim* shape);
  /* A size that depends on data, from 0 to `upper_bound`. One `key` gives one size. */
  TenonDim (*data_dependent_size)(TenonShapeCall* call, int32_t key, TenonDim upper_bound);
  /* States the elements of an integer or bool output. */
  void (*set_contents)(TenonShapeCall* call, int32_t output, const TenonDim* elements,
                       int64_t count);

  /* On graph attributes. */

  void (*graph_arity)(const TenonGraph* graph, int32_t* input_count, int32_t* output_count);
  /* Writes the dtypes of the graph's outputs, given those of its inputs. */
  TenonStatus (*infer_graph_dtypes)(TenonDTypeCall* call, const TenonGraph* graph,
                                    const TenonDType* inputs, TenonDType* outputs);
  /* Writes the shapes of the graph's outputs, each of which has room for TENON_MAX_RANK dims.
   * `contents` is as in TenonShapeCall, or null. Nothing learnt inside constrains sizes outside.
   * Unless the graph `surely_runs`, a conflict in it declines instead of failing. */
  TenonStatus (*infer_graph_shapes)(TenonShapeCall* call, const TenonGraph* graph,
                                    const TenonOperands* operands, const void* const* contents,
                                    uint32_t surely_runs);

  /* In kernels. */

  /* In `prepare`: the form of a constant input that `key` names, packed once and shared. `run` must
   * not read the data of an input that was packed. */
  TenonStatus (*pack)(TenonKernelCall* call, int32_t input, const char* key, uint64_t bytes,
                      TenonPacker packer, void* closure, const void** packed);
  /* In `run`: gives memory to an output whose shape the hook left open. */
  TenonStatus (*allocate_output)(TenonKernelCall* call, int32_t output, int32_t rank,
                                 const int64_t* shape);
  /* The result of the device's `find_interface`. */
  const void* (*find_device_interface)(TenonKernelCall* call, const char* name);

  /* On every builder. */

  /* The highest version of an operator not above `version` (0 for any), or 0 if there is none. */
  int32_t (*find_operator)(TenonBuilder* builder, const char* op, int32_t version);
  /* Adds a call, and writes its outputs. */
  TenonStatus (*add_node)(TenonBuilder* builder, const TenonNode* node);
  /* Adds a copy of a dense tensor in host memory. */
  TenonStatus (*add_constant)(TenonBuilder* builder, const TenonTensor* tensor, TenonValue* value);
  /* What is known of a value's dtype, shape and constancy; null for no value of this builder. */
  const TenonTensor* (*describe)(TenonBuilder* builder, TenonValue value);
  /* A value as a dense tensor in host memory. Declines if its elements are not known yet. */
  TenonStatus (*read_value)(TenonBuilder* builder, TenonValue value, const TenonTensor** tensor);

  /* In decompositions and gradients. */

  /* Runs a graph, or adds its nodes. */
  TenonStatus (*call_graph)(TenonBuilder* builder, const TenonGraph* graph,
                            const TenonValue* inputs, TenonValue* outputs);
  /* Says that a value will not be used again, so that a long loop needs no more memory. */
  void (*release_value)(TenonBuilder* builder, TenonValue value);

  /* In rewrites. */

  /* The node that makes a value, or null. */
  const TenonNode* (*producer)(TenonBuilder* builder, TenonValue value);
  /* How often a value is used, as an input of a node or an output of the graph. */
  int32_t (*use_count)(TenonBuilder* builder, TenonValue value);
  /* The node of one of those uses; null for an output of the graph. */
  const TenonNode* (*consumer)(TenonBuilder* builder, TenonValue value, int32_t use);

  /* In readers. */

  TenonStatus (*add_input)(TenonBuilder* builder, const TenonPort* port, TenonValue* value);
  /* The port's shape is a hint, but its dtype, if known, must be right. */
  TenonStatus (*add_output)(TenonBuilder* builder, const TenonPort* port, TenonValue value);
  /* Adds a constant of the port's type, whose dense `data` the reader fills before using it. */
  TenonStatus (*add_blank_constant)(TenonBuilder* builder, const TenonPort* port, void** data,
                                    TenonValue* value);
  /* Adds a read-only constant whose dense, little-endian elements lie at `offset` in a stream. */
  TenonStatus (*add_stored_constant)(TenonBuilder* builder, const TenonPort* port,
                                     TenonStream* stream, uint64_t offset, TenonValue* value);
  /* Starts a graph for an attribute. It shares no values with its parent. */
  TenonStatus (*begin_graph)(TenonBuilder* parent, TenonBuilder** builder);
  TenonStatus (*end_graph)(TenonBuilder* builder, const TenonGraph** graph);

  /* On streams. */

  /* Reads exactly `bytes`, or fails. */
  TenonStatus (*read_stream)(TenonContext* context, TenonStream* stream, uint64_t offset,
                             void* buffer, uint64_t bytes);
  /* Writes at `offset`, which may not lie beyond the stream's length. */
  TenonStatus (*write_stream)(TenonContext* context, TenonStream* stream, uint64_t offset,
                              const void* buffer, uint64_t bytes);
  /* Opens a file in or below the folder of the call's source. Any other path fails. */
  TenonStatus (*open_sibling)(TenonReadCall* call, const char* relative_path, TenonStream** stream);

  /* In writers of graphs. */

  /* Shows the call's graph, or that of an attribute of a node shown before. */
  TenonStatus (*show_graph)(TenonWriteGraphCall* call, const TenonGraph* graph,
                            const TenonGraphView** view);

  /* Since 1.1. */

  /* Like `pack`, for a form from which `unpacker` gives the constant back bit for bit. The host may
   * then keep that form alone. */
  TenonStatus (*pack_reversibly)(TenonKernelCall* call, int32_t input, const char* key,
                                 uint64_t bytes, TenonPacker packer, void* closure,
                                 TenonUnpacker unpacker, const void** packed);
  /* On every builder: adds an int64 vector of dims. Declines if it cannot follow one of them. */
  TenonStatus (*add_sizes)(TenonBuilder* builder, const TenonDim* dims, int32_t count,
                           TenonValue* value);
  /* On every builder: whether `left < right` for the shapes at hand. What is built then serves only
   * shapes with the same answer. Declines if there is no telling. */
  TenonStatus (*assume_order)(TenonBuilder* builder, TenonDim left, TenonDim right,
                              uint32_t* is_less);
  /* In readers: adds an input of the whole graph that a caller may give by name. It is otherwise
   * the constant `fallback`, but to the reader it is no constant. */
  TenonStatus (*add_optional_input)(TenonBuilder* builder, const TenonPort* port,
                                    TenonValue fallback, TenonValue* value);

  /* Since 1.1, in gradients. These may also use `begin_graph`, and `add_input`, `add_output` and
   * `end_graph` on what that gives. Such a builder infers shapes, as numbers or TENON_DIM_UNKNOWN.
   */

  /* Like `call_graph`, but writes the gradient of each wanted input, or an absent value for zeros.
   * An output whose entry in `output_gradients` is absent has no part in them. */
  TenonStatus (*call_graph_gradient)(TenonBuilder* builder, const TenonGraph* graph,
                                     const TenonValue* inputs, const TenonValue* output_gradients,
                                     const uint8_t* wanted, TenonValue* input_gradients);

  /* Since 1.1, in kernels: like the `parallel_for` of the call's threads, but once the call is
   * cancelled it leaves the remaining items out, and fails. */
  TenonStatus (*parallel_for)(TenonKernelCall* call, int64_t total, int64_t grain, TenonTask task,
                              void* closure);
} TenonHost;

/* The call of the entry point, made once for each runtime that loads the plugin. */
typedef struct TenonPluginCall {
  uint32_t struct_size;
  uint32_t reserved;
  TenonContext* context;
  void* state;                  /* Optional: comes back in every context. */
  void (*release)(void* state); /* Optional: called when the runtime ends, or loading fails. */
} TenonPluginCall;

/* The only symbol that a plugin exports. `host` is the same for every runtime of a process. */
__attribute__((visibility("default"))) TenonStatus tenon_plugin_entry(const TenonHost* host,
                                                                      TenonPluginCall* call);

/* The manifest is an ELF note of "key=value" lines, read before any of the plugin's code runs. */
#define TENON_NOTE_OWNER "Tenon"
#define TENON_NOTE_TYPE 1

/* The oldest ABI that the plugin works with. Define it before this header to ask for more. */
#ifndef TENON_REQUIRED_ABI
#define TENON_REQUIRED_ABI "1.0"
#endif

/* Optional lines of a manifest. Lists are separated by spaces. */
#define TENON_PROVIDES_DEVICES(names) "devices=" names "\n"
#define TENON_PROVIDES_FORMATS(names, extensions) "formats=" names "\nextensions=" extensions "\n"
/* Opened only when one of its devices or formats, or an operator in its namespace, is asked for. */
#define TENON_ON_DEMAND "on_demand=yes\n"
/* Opened only once that device is. */
#define TENON_NEEDS_DEVICE(name) "needs_device=" name "\n"
/* Since 1.1: opened only when a call comes to this kernel, of version 1 of `op`, in the order of
 * choice. `dtypes` are names between commas, and `priority` is a number in quotes. */
#define TENON_DEFERS_KERNEL(op, device, dtypes, priority) \
  "kernels=" op ":" device ":" dtypes ":" priority "\n"
/* Since 1.1: each of its kernels and bodies, deferred ones too, has the flag TENON_KERNEL_YIELDS.
 */
#define TENON_KERNELS_YIELD "yields=yes\n"
/* The plugins whose operators it calls, so that an error can name a missing one. */
#define TENON_USES(plugins) "uses=" plugins "\n"

#define TENON_MANIFEST_TEXT(name, version, lines) \
  "name=" name "\nversion=" version "\nabi=" TENON_REQUIRED_ABI "\n" lines

/* Defines the manifest. `lines` is "" or a run of the macros above. */
#define TENON_MANIFEST(name, version, lines)                                                       \
  __attribute__((section(".note.tenon"), used, aligned(4))) static const struct {                  \
    uint32_t owner_bytes, text_bytes, type;                                                        \
    char owner[8];                                                                                 \
    char text[(sizeof(TENON_MANIFEST_TEXT(name, version, lines)) + 3) / 4 * 4];                    \
  } tenon_manifest = {sizeof(TENON_NOTE_OWNER), sizeof(TENON_MANIFEST_TEXT(name, version, lines)), \
                      TENON_NOTE_TYPE, TENON_NOTE_OWNER,                                           \
                      TENON_MANIFEST_TEXT(name, version, lines)}

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, performance-enum-size, bugprone-macro-parentheses) */

#endif
