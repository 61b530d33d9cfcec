#include <tenon/abi.h>

TENON_MANIFEST("my_plugin", "0.1.0", TENON_USES("elementwise"));

#define REALS (TENON_DTYPE_BIT(TENON_FLOAT32) | TENON_DTYPE_BIT(TENON_FLOAT64))

static const TenonHost* tenon;

/* Copying dims passes symbols on as well as numbers. An unknown rank is negative. */
static TenonStatus square_shape(TenonShapeCall* call) {
  const TenonTensor* x = call->operands->inputs[0];
  TenonTensor* y = call->operands->outputs[0];
  y->rank = x->rank;
  for (int32_t axis = 0; axis < x->rank; ++axis) {
    y->shape[axis] = x->shape[axis];
  }
  return TENON_OK;
}

static TenonStatus square_dtype(TenonDTypeCall* call) {
  call->operands->outputs[0]->dtype = call->operands->inputs[0]->dtype;
  return TENON_OK;
}

/* The device cuts a tensor into blocks, spreads them over its threads, and fuses neighbours. */
static void square_block(const TenonBlock* block) {
  if (block->output_dtype == TENON_FLOAT32) {
    const float* x = block->inputs[0];
    float* y = block->output;
    for (int64_t index = 0; index < block->count; ++index) {
      y[index] = x[index] * x[index];
    }
  } else {
    const double* x = block->inputs[0];
    double* y = block->output;
    for (int64_t index = 0; index < block->count; ++index) {
      y[index] = x[index] * x[index];
    }
  }
}

static TenonStatus call_binary(TenonBuilder* builder, const char* op, TenonValue left,
                               TenonValue right, TenonValue* result) {
  const TenonValue inputs[] = {left, right};
  const TenonNode node = {.struct_size = sizeof(TenonNode),
                          .op = op,
                          .input_count = 2,
                          .output_count = 1,
                          .inputs = inputs,
                          .outputs = result};
  return tenon->add_node(builder, &node);
}

static TenonStatus square_gradient(TenonBuildCall* call) {
  TenonValue half = 0;
  const TenonStatus status = call_binary(call->builder, "multiply", call->output_gradients[0],
                                         call->node->inputs[0], &half);
  return status != TENON_OK ? status : call_binary(call->builder, "add", half, half, call->results);
}

TenonStatus tenon_plugin_entry(const TenonHost* host, TenonPluginCall* call) {
  /* Written once, as another runtime's threads may be reading it. */
  if (tenon == NULL) {
    tenon = host;
  }

  const TenonSlotDef x = {
      .struct_size = sizeof(TenonSlotDef), .name = "x", .dtypes = REALS, .flags = TENON_SLOT_SAVED};
  const TenonSlotDef y = {.struct_size = sizeof(TenonSlotDef), .name = "y"};
  const TenonOperatorDef square = {.struct_size = sizeof(TenonOperatorDef),
                                   .name = "my_plugin.square",
                                   .version = 1,
                                   .doc = "Multiplies each element by itself.",
                                   .example_arguments = "[-3., 0.5]",
                                   .example_results = "[9., 0.25]",
                                   .flags = TENON_OPERATOR_ELEMENTWISE,
                                   .input_count = 1,
                                   .inputs = (const TenonSlotDef*[]){&x},
                                   .output_count = 1,
                                   .outputs = (const TenonSlotDef*[]){&y},
                                   .infer_shapes = square_shape,
                                   .infer_dtypes = square_dtype,
                                   .gradient = square_gradient};
  const TenonBodyDef body = {.struct_size = sizeof(TenonBodyDef),
                             .op = square.name,
                             .op_version = square.version,
                             .device = "cpu",
                             .dtypes = REALS,
                             .block = square_block};

  const TenonStatus status = host->add_operator(call->context, &square);
  return status != TENON_OK ? status : host->add_body(call->context, &body);
}
