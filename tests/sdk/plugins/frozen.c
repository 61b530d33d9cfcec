/* A plugin that is built from the frozen 1.0 header, and must work with every later Tenon. It uses
 * the manifest, a schema, both hooks, symbols, errors, a prepared kernel, workspace and threads. */

#include <tenon/abi.h>

TENON_MANIFEST("frozen", "1.0.0", "");

_Static_assert(TENON_ABI_MAJOR == 1 && TENON_ABI_MINOR == 0, "this must be the 1.0 header");

/* The entry point leaves the host's table as the plugin's state. */
static const TenonHost* host_of(const TenonContext* context) { return context->state; }

static TenonStatus repeat_shape(TenonShapeCall* call) {
  const TenonHost* host = host_of(call->context);
  const TenonTensor* x = call->operands->inputs[0];
  if (x->rank == TENON_RANK_UNKNOWN) {
    return TENON_OK;
  }
  if (x->rank != 1) {
    return host->fail(call->context, TENON_INVALID_INPUT, "'x' must be a vector");
  }

  TenonTensor* y = call->operands->outputs[0];
  y->rank = 1;
  y->shape[0] =
      host->dim_apply(TENON_DIM_MULTIPLY, x->shape[0], call->operands->attributes[0]->integer);
  return TENON_OK;
}

static TenonStatus repeat_dtype(TenonDTypeCall* call) {
  call->input_dtypes[0] = TENON_FLOAT32;
  call->operands->outputs[0]->dtype = TENON_FLOAT32;
  return TENON_OK;
}

static TenonStatus repeat_prepare(TenonKernelCall* call) {
  *(int64_t*)call->state = call->operands->attributes[0]->integer;
  call->workspace_bytes = call->operands->inputs[0]->shape[0] * sizeof(float);
  return TENON_OK;
}

static void repeat_elements(void* closure, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const TenonKernelCall* call = closure;
  const int64_t times = *(const int64_t*)call->state;
  for (int64_t index = begin; index < end; ++index) {
    ((float*)call->operands->outputs[0]->data)[index] = ((float*)call->workspace)[index / times];
  }
}

static TenonStatus repeat_run(TenonKernelCall* call) {
  const TenonTensor* x = call->operands->inputs[0];
  for (int64_t index = 0; index < x->shape[0]; ++index) {
    ((float*)call->workspace)[index] = ((const float*)x->data)[index * x->strides[0]];
  }
  call->threads->parallel_for(call->threads->pool, call->operands->outputs[0]->shape[0], 1,
                              repeat_elements, call);
  return TENON_OK;
}

TenonStatus tenon_plugin_entry(const TenonHost* host, TenonPluginCall* call) {
  call->state = (void*)host;

  const TenonSlotDef x = {.struct_size = sizeof(TenonSlotDef),
                          .name = "x",
                          .dtypes = TENON_DTYPE_BIT(TENON_FLOAT32) | TENON_DTYPE_BIT(TENON_INT64)};
  const TenonSlotDef y = {.struct_size = sizeof(TenonSlotDef), .name = "y"};
  const TenonAttribute twice = {
      .struct_size = sizeof(TenonAttribute), .kind = TENON_ATTRIBUTE_INT, .integer = 2};
  const TenonAttributeDef times = {.struct_size = sizeof(TenonAttributeDef),
                                   .kind = TENON_ATTRIBUTE_INT,
                                   .name = "times",
                                   .default_value = &twice,
                                   .has_range = 1,
                                   .minimum = 1,
                                   .maximum = 8};
  const TenonOperatorDef repeat = {.struct_size = sizeof(TenonOperatorDef),
                                   .version = 1,
                                   .name = "frozen.repeat",
                                   .input_count = 1,
                                   .output_count = 1,
                                   .attribute_count = 1,
                                   .inputs = (const TenonSlotDef*[]){&x},
                                   .outputs = (const TenonSlotDef*[]){&y},
                                   .attributes = (const TenonAttributeDef*[]){&times},
                                   .infer_shapes = repeat_shape,
                                   .infer_dtypes = repeat_dtype};
  const TenonKernelDef kernel = {.struct_size = sizeof(TenonKernelDef),
                                 .op_version = 1,
                                 .op = repeat.name,
                                 .device = "cpu",
                                 .dtypes = TENON_DTYPE_BIT(TENON_FLOAT32),
                                 .flags = TENON_KERNEL_STRIDED,
                                 .state_bytes = sizeof(int64_t),
                                 .prepare = repeat_prepare,
                                 .run = repeat_run};
  host->add_operator(call->context, &repeat);
  return host->add_kernel(call->context, &kernel);
}
