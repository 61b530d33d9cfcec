/* A plugin with one good operator, and the flaw that a macro chooses. */

#ifdef NEWER_ABI
#define TENON_REQUIRED_ABI "1.9"
#endif

#include <tenon/abi.h>

TENON_MANIFEST("flawed", "1.0.0", "");

static TenonStatus scalar_shape(TenonShapeCall* call) {
  call->operands->outputs[0]->rank = 0;
  return TENON_OK;
}

static TenonStatus float_dtype(TenonDTypeCall* call) {
  call->operands->outputs[0]->dtype = TENON_FLOAT32;
  return TENON_OK;
}

TenonStatus tenon_plugin_entry(const TenonHost* host, TenonPluginCall* call) {
  const TenonSlotDef output = {.struct_size = sizeof(TenonSlotDef), .name = "y"};
  const TenonSlotDef* outputs[] = {&output};
  TenonOperatorDef op = {.struct_size = sizeof(TenonOperatorDef),
                         .version = 1,
                         .name = "flawed.good",
                         .output_count = 1,
                         .outputs = outputs,
                         .infer_shapes = scalar_shape,
                         .infer_dtypes = float_dtype};
  host->add_operator(call->context, &op);

  op.name = "flawed.bad";
#ifdef NO_SHAPE_HOOK
  op.infer_shapes = NULL;
#endif
#ifdef NO_DTYPE_HOOK
  op.infer_dtypes = NULL;
#endif
  host->add_operator(call->context, &op);
  return TENON_OK;
}
