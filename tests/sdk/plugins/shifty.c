/* A plugin whose entry point does what the option "shifty" says. */

#include <stdlib.h>
#include <string.h>
#include <tenon/abi.h>

TENON_MANIFEST("shifty", "1.0.0", "");

static TenonStatus scalar_shape(TenonShapeCall* call) {
  call->operands->outputs[0]->rank = 0;
  return TENON_OK;
}

static TenonStatus float_dtype(TenonDTypeCall* call) {
  call->operands->outputs[0]->dtype = TENON_FLOAT32;
  return TENON_OK;
}

static TenonStatus write_seven(TenonKernelCall* call) {
  *(float*)call->operands->outputs[0]->data = 7;
  return TENON_OK;
}

/* A struct as another header would have it: `size` bytes of it, and then bytes that no host may
 * interpret. */
typedef union Resized {
  uint32_t struct_size;
  unsigned char bytes[512];
  max_align_t alignment;
} Resized;

static const void* resize(Resized* copy, const void* original, size_t known_size, size_t size) {
  memset(copy->bytes, 0xA5, sizeof(copy->bytes));
  memcpy(copy->bytes, original, size < known_size ? size : known_size);
  copy->struct_size = (uint32_t)size;
  return copy;
}

/* Adds an operator that gives 7. Older structs end before `first_optional`; newer ones go on. */
#define SIZED(type, value, first_optional)                               \
  resize(&(Resized){0}, &(value), sizeof(type),                          \
         strcmp(mode, "older") == 0     ? offsetof(type, first_optional) \
         : strcmp(mode, "newer") == 0   ? sizeof(type) + 64              \
         : strcmp(mode, "unsized") == 0 ? 0                              \
                                        : sizeof(type))

static void add_seven(const TenonHost* host, TenonContext* context, const char* name,
                      const char* mode) {
  const TenonSlotDef output = {.name = "seven"};
  const TenonSlotDef* outputs[] = {SIZED(TenonSlotDef, output, dtypes)};
  const TenonOperatorDef op = {.version = 1,
                               .name = name,
                               .output_count = 1,
                               .outputs = outputs,
                               .infer_shapes = scalar_shape,
                               .infer_dtypes = float_dtype};
  const TenonKernelDef kernel = {.op_version = 1,
                                 .op = name,
                                 .device = "cpu",
                                 .dtypes = TENON_DTYPE_BIT(TENON_FLOAT32),
                                 .run = write_seven};
  host->add_operator(context, SIZED(TenonOperatorDef, op, count_outputs));
  host->add_kernel(context, SIZED(TenonKernelDef, kernel, release));
}

/* A test watches the variable, to see that the state is released. */
static void release(void* state) { setenv("SHIFTY_RELEASED", state, 1); }

TenonStatus tenon_plugin_entry(const TenonHost* host, TenonPluginCall* call) {
  const char* option = host->option(call->context, "shifty");
  const char* mode = option != NULL ? option : "";
  call->state = "yes";
  call->release = release;
  add_seven(host, call->context, "shifty.seven", mode);

  if (strcmp(mode, "fails") == 0) {
    return host->fail(call->context, TENON_DEVICE_ERROR, "the licence server is down");
  }
  if (strcmp(mode, "duplicate") == 0) {
    add_seven(host, call->context, "add", mode);
  }
  if (strcmp(mode, "twice") == 0) {
    add_seven(host, call->context, "shifty.seven", mode);
  }

  const TenonInterfaceDef interface = {.struct_size = sizeof(TenonInterfaceDef),
                                       .must_understand = strcmp(mode, "demanding") == 0,
                                       .name = "future.tables"};
  host->add_interface(call->context, &interface);
  return TENON_OK;
}
