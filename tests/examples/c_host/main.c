/* A host in C: it runs a model on its own buffers, with a deadline. */

#include <stdio.h>
#include <stdlib.h>
#include <tenon/host.h>

static void check(TenonError* error) {
  if (error != NULL) {
    fprintf(stderr, "error: %s\n", tenon_error_message(error));
    tenon_release(error);
    exit(1);
  }
}

static void score(const TenonRuntime* runtime, const TenonFunction* function) {
  float features[2][2] = {{1, 2}, {2, 0}};
  float scores[2];
  TenonBinding input = {.name = "features"};
  TenonBinding output = {.name = "score"};
  check(tenon_array_wrap(runtime, TENON_FLOAT32, 2, (int64_t[]){2, 2}, features, &input.array));
  check(tenon_array_wrap(runtime, TENON_FLOAT32, 2, (int64_t[]){2, 1}, scores, &output.array));

  const TenonRunOptions options = {.struct_size = sizeof(options), .timeout = 30};
  check(tenon_function_run(function, &input, 1, &output, 1, &options));
  printf("scores: %g %g\n", scores[0], scores[1]);

  tenon_release(input.array);
  tenon_release(output.array);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: c_host MODEL\n");
    return 2;
  }

  TenonRuntime* runtime = NULL;
  TenonModel* model = NULL;
  TenonFunction* function = NULL;
  check(tenon_runtime_create(NULL, &runtime));
  check(tenon_model_read_file(runtime, argv[1], NULL, &model));
  check(tenon_model_compile(model, NULL, &function));

  const TenonPort* const* inputs = NULL;
  int32_t count = 0;
  check(tenon_model_inputs(model, &inputs, &count));
  for (int32_t index = 0; index < count; ++index) {
    printf("%s has rank %d\n", inputs[index]->name, inputs[index]->rank);
  }
  score(runtime, function);

  tenon_release(function);
  tenon_release(model);
  tenon_release(runtime);
  return 0;
}
