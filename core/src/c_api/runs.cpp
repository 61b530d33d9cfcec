// Running functions and sessions.

#include <string>
#include <vector>

#include "base/extents.hpp"
#include "base/strings.hpp"
#include "c_api/handles.hpp"

namespace tenon::detail {
namespace {

NamedTensors tensors_from(const TenonBinding* bindings, int32_t count, const char* list) {
  NamedTensors tensors;
  for (const auto [name, array] : list_of(bindings, count, list)) {
    required(name, "a binding's name");
    tensors.add(name, held(array, name));
  }
  return tensors;
}

/// The outputs that a caller asks for: some into its own arrays, and the others as new ones.
class WantedOutputs {
 public:
  WantedOutputs(TenonBinding* bindings, int32_t count, const char* list) {
    for (TenonBinding& binding : list_of(bindings, count, list)) {
      names_.emplace_back(required(binding.name, "a binding's name"));
      if (binding.array != nullptr) {
        buffers_.add(binding.name, held(binding.array, binding.name));
      } else {
        unfilled_.push_back(&binding);
      }
    }
  }

  [[nodiscard]] const NamedTensors& buffers() const { return buffers_; }

  /// A session's call cannot be undone, so the names are checked before it.
  void require_among(const std::vector<std::string>& known) const {
    for (const std::string& name : names_) {
      if (std::ranges::find(known, name) == known.end()) {
        reject("the call gives no output {}{}", quote(name), suggest(name, known, "outputs"));
      }
    }
  }

  /// Hands out the new ones.
  void fill(const NamedTensors& results) const {
    std::vector<Tensor> tensors;
    std::vector<TenonArray**> slots;
    for (TenonBinding* binding : unfilled_) {
      tensors.push_back(results[binding->name]);
      slots.push_back(&binding->array);
    }
    hand_out(tensors, slots);
  }

 private:
  std::vector<std::string> names_;
  NamedTensors buffers_;
  std::vector<TenonBinding*> unfilled_;
};

/// The names of the outputs that a session gives.
std::vector<std::string> outputs_of(const Session& session) {
  std::vector<std::string> names = names_of(session.function().graph().outputs());
  for (const StatePair& pair : session.function().options().state) {
    std::erase(names, pair.output);
  }
  return names;
}

ValueType type_from(const TenonPort* pointer) {
  const TenonPort port = read_options(required(pointer, "a port"), "a port");
  ValueType type{.name = required(port.name, "a port's name")};
  if (port.dtype != TENON_DTYPE_UNKNOWN) {
    type.dtype = dtype_from(port.dtype);
  }
  if (port.rank != TENON_RANK_UNKNOWN) {
    check_rank(port.rank);
    list_of(port.shape, port.rank, "a port's shape");
    type.shape = partial_shape_of(type_header(port.dtype, port.rank, port.shape));
  }
  return type;
}

}  // namespace
}  // namespace tenon::detail

TenonError* tenon_function_run(const TenonFunction* function, const TenonBinding* inputs,
                               int32_t input_count, TenonBinding* outputs, int32_t output_count,
                               const TenonRunOptions* options) {
  using namespace tenon::detail;
  return guard([&] {
    const tenon::Function& callee = held(function, "function");
    const WantedOutputs wanted(outputs, output_count, "outputs");
    wanted.require_among(names_of(callee.graph().outputs()));
    wanted.fill(callee(tensors_from(inputs, input_count, "inputs"),
                       {.outputs = wanted.buffers(), .cancellation = cancellation_from(options)}));
  });
}

TenonError* tenon_function_warm(const TenonFunction* function, const TenonPort* const* inputs,
                                int32_t input_count, const TenonRunOptions* options) {
  using namespace tenon::detail;
  return guard([&] {
    std::vector<tenon::ValueType> types;
    for (const TenonPort* port : list_of(inputs, input_count, "inputs")) {
      types.push_back(type_from(port));
    }
    held(function, "function").warm(types, cancellation_from(options));
  });
}

TenonError* tenon_function_trim(const TenonFunction* function) {
  using namespace tenon::detail;
  return guard([&] { held(function, "function").trim(); });
}

TenonError* tenon_session_create(const TenonFunction* function, TenonSession** session) {
  using namespace tenon::detail;
  return give(session, "session", [&] { return held(function, "function").session(); });
}

TenonError* tenon_session_copy(const TenonSession* session, TenonSession** copy) {
  using namespace tenon::detail;
  return give(copy, "copy", [&] { return held(session, "session"); });
}

TenonError* tenon_session_run(TenonSession* session, const TenonBinding* inputs,
                              int32_t input_count, TenonBinding* outputs, int32_t output_count,
                              const TenonRunOptions* options) {
  using namespace tenon::detail;
  return guard([&] {
    tenon::Session& callee = held(session, "session");
    const WantedOutputs wanted(outputs, output_count, "outputs");
    wanted.require_among(outputs_of(callee));
    wanted.fill(callee(tensors_from(inputs, input_count, "inputs"),
                       {.outputs = wanted.buffers(), .cancellation = cancellation_from(options)}));
  });
}

TenonError* tenon_session_read_state(const TenonSession* session, TenonBinding* parts,
                                     int32_t part_count) {
  using namespace tenon::detail;
  return guard([&] {
    const WantedOutputs wanted(parts, part_count, "parts");
    const tenon::NamedTensors state = held(session, "session").state();
    for (const auto& [name, buffer] : wanted.buffers()) {
      buffer.assign(state[name]);
    }
    wanted.fill(state);
  });
}

TenonError* tenon_session_set_state(TenonSession* session, const TenonBinding* parts,
                                    int32_t part_count) {
  using namespace tenon::detail;
  return guard(
      [&] { held(session, "session").set_state(tensors_from(parts, part_count, "parts")); });
}

TenonError* tenon_session_reset(TenonSession* session) {
  using namespace tenon::detail;
  return guard([&] { held(session, "session").reset(); });
}

TenonError* tenon_session_length(const TenonSession* session, int64_t* length) {
  using namespace tenon::detail;
  return guard([&] { *required(length, "length") = held(session, "session").length(); });
}

TenonError* tenon_session_truncate(TenonSession* session, int64_t length) {
  using namespace tenon::detail;
  return guard([&] { held(session, "session").truncate(length); });
}
