#include <algorithm>
#include <map>
#include <set>
#include <tenon/core/snapshot.hpp>
#include <tenon/train/closure.hpp>
#include <utility>

#include "reads.hpp"
#include "reject.hpp"
#include "store.hpp"
#include "tape.hpp"

namespace tenon {
namespace train {

/// A tensor, and what it held when it was first read.
class ReadTensor {
 public:
  explicit ReadTensor(const Tensor& tensor)
      : tensor_(tensor), version_(tensor.version()), snapshot_(tensor) {}

  [[nodiscard]] bool is(const Tensor& other) const { return tensor_.is(other); }

  [[nodiscard]] bool is_unchanged() const {
    return tensor_.version() == version_ && snapshot_.matches(tensor_);
  }

 private:
  Tensor tensor_;
  uint64_t version_;
  Snapshot snapshot_;
};

struct Reads {
  std::map<std::shared_ptr<const Stored>, ReadTensor> parameters;
  std::map<std::shared_ptr<const Step>, ReadTensor> variables;

  /// The variables that are among the parameters, and so need not be compared twice.
  std::set<std::shared_ptr<const Step>> parameter_steps;

  /// Of the code around it, while its own runs.
  Reads* outer = nullptr;
};

namespace {

thread_local Reads* current_reads = nullptr;

class ReadsScope {
 public:
  explicit ReadsScope(Reads& reads) { reads.outer = std::exchange(current_reads, &reads); }
  ReadsScope(const ReadsScope&) = delete;
  ReadsScope& operator=(const ReadsScope&) = delete;
  ~ReadsScope() { current_reads = std::exchange(current_reads->outer, nullptr); }
};

void note_variable(const Tensor& tensor) {
  const Origin origin = origin_of(tensor);
  if (!origin.step->is_variable()) {
    return;
  }

  for (Reads* reads = current_reads; reads != nullptr; reads = reads->outer) {
    if (!reads->parameter_steps.contains(origin.step)) {
      reads->variables.try_emplace(origin.step, tensor);
    }
  }
}

}  // namespace

void note_read(const std::shared_ptr<const Stored>& parameter) {
  for (Reads* reads = current_reads; reads != nullptr; reads = reads->outer) {
    reads->parameters.try_emplace(parameter, parameter->value);
    reads->parameter_steps.insert(origin_of(parameter->value).step);
  }
}

void refuse_if_tracing(const char* action) {
  if (is_tracing()) {
    reject(
        "traced code cannot {}, as its graph would not do so again: do that outside it, or keep "
        "the state in a collection of parameters and compile with that",
        action);
  }
}

Untraced::Untraced() : outer_(std::exchange(current_reads, nullptr)) {}

Untraced::~Untraced() { current_reads = outer_; }

}  // namespace train

Closure::Closure(GraphBuilder& builder, const std::function<void()>& code)
    : reads_(std::make_shared<train::Reads>()) {
  const train::ReadsScope reading(*reads_);
  const TracingScope tracing(builder, train::note_variable);
  code();
}

bool Closure::is_current() const {
  const auto is_unchanged = [](const auto& variable) { return variable.second.is_unchanged(); };
  return !changed_parameter() && std::ranges::all_of(reads_->variables, is_unchanged);
}

std::optional<std::string> Closure::changed_parameter() const {
  for (const auto& [parameter, read] : reads_->parameters) {
    if (!read.is(parameter->value) || !read.is_unchanged()) {
      return parameter->name;
    }
  }
  return std::nullopt;
}

bool is_tracing() { return train::current_reads != nullptr; }

}  // namespace tenon
