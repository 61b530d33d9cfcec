#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <csignal>
#include <forward_list>
#include <tenon/train.hpp>

#include "bindings.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

using namespace nb::literals;

/// The `with` blocks that this thread is in, innermost first.
thread_local std::forward_list<Recording> recordings;

/// A pass releases what it has used, and so cannot start again after a handler that raises nothing.
/// Ctrl-C therefore stops it only under Python's own handler, which always raises.
void run_pass(const std::function<void(const Cancellation&)>& pass) {
  const nb::module_ signal = nb::module_::import_("signal");
  const nb::object handler = call_python(signal.attr("getsignal"), nb::make_tuple(SIGINT));
  const bool raises = handler.is(signal.attr("default_int_handler"));
  run_released(
      [&](const Cancellation& cancellation) { pass(raises ? cancellation : Cancellation()); });
}

}  // namespace

void bind_gradients(nb::module_& module) {
  module.def("begin_recording", [](bool enabled) { recordings.emplace_front(enabled); });
  module.def("end_recording", [] {
    if (recordings.empty()) {
      throw Error(ErrorCode::invalid_input, "a recording must end on the thread that began it");
    }
    recordings.pop_front();
  });
  module.def("is_recording", &is_recording);

  module.def(
      "attach_grad",
      [](const Tensor& x, const std::string& request) { attach_grad(x, request_from(request)); },
      "x"_a, "request"_a = "write", "Makes a tensor a variable, whose gradient starts at zero.");
  module.def("grad", &grad, "variable"_a, "A variable's gradient.");
  module.def("zero_grad", &zero_grad, "variable"_a, "Sets a variable's gradient to zero.");
  module.def("detach", &detach, "x"_a, "The same elements, through which no gradient flows.");

  module.def(
      "backward",
      [](const Tensor& result, nb::handle head, bool keep) {
        const Tensor given = tensor_from(head, &result);
        run_pass([&](const Cancellation& cancellation) {
          backward(result, given, {.keep = keep, .cancellation = cancellation});
        });
      },
      "result"_a, "head"_a.none() = nb::none(), nb::kw_only(), "keep"_a = false,
      "Gives each variable that `result` depends on the gradient of sum(result * head).");
  module.def(
      "gradients",
      [](nb::handle results, nb::handle inputs, nb::handle heads, bool keep, bool record) {
        const std::vector<Tensor> ends = tensors_from(results);
        const std::vector<Tensor> starts = tensors_from(inputs);
        GradientOptions options{.heads = tensors_from(heads), .keep = keep, .record = record};
        std::vector<Tensor> found;
        run_pass([&](const Cancellation& cancellation) {
          options.cancellation = cancellation;
          found = gradients(ends, starts, options);
        });
        return found;
      },
      "results"_a, "inputs"_a, nb::kw_only(), "heads"_a = nb::tuple(), "keep"_a = false,
      "record"_a = false,
      "Returns the gradient for each input. With `record` they have their own.");
  module.def(
      "differentiate",
      [](nb::pointer_and_handle<Graph> graph, nb::handle outputs, nb::handle inputs, bool heads) {
        const DifferentiateOptions options{
            .outputs = names_from(outputs), .inputs = names_from(inputs), .heads = heads};
        return derived_graph(differentiate(*graph.p, options), graph.h);
      },
      "graph"_a, nb::kw_only(), "outputs"_a = nb::tuple(), "inputs"_a = nb::tuple(),
      "heads"_a = false, "A graph that also has an output 'x.grad' for each chosen input 'x'.");
}

}  // namespace tenon::python
