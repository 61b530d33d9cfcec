#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tenon/core/snapshot.hpp>
#include <tenon/core/text.hpp>
#include <tenon/train/closure.hpp>
#include <utility>
#include <vector>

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

/// What the core gives for a tensor that is no variable yet. It has no elements, but follows the
/// tensor's version, and whether it has an attachment.
class Witness {
 public:
  explicit Witness(const Tensor& witness) : witness_(witness), version_(witness.version()) {}

  [[nodiscard]] bool is_variable() const { return witness_.attachment() != nullptr; }

  [[nodiscard]] bool is_changed_variable() const {
    return witness_.version() != version_ && is_variable();
  }

 private:
  Tensor witness_;
  uint64_t version_;
};

struct Reads {
  std::map<std::shared_ptr<const Stored>, ReadTensor> parameters;
  std::map<std::shared_ptr<const Step>, ReadTensor> variables;

  /// The variables that are among the parameters, and so need not be compared twice.
  std::set<std::shared_ptr<const Step>> parameter_steps;

  std::vector<Witness> others;

  /// Of the traced graphs that it ran, and of those that they ran.
  std::set<std::shared_ptr<const Reads>> graphs;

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

void note_tensor(const Tensor& tensor) {
  const Origin origin = origin_of(tensor);
  for (Reads* reads = current_reads; reads != nullptr; reads = reads->outer) {
    if (!origin) {
      reads->others.emplace_back(tensor);
    } else if (origin.step->is_variable() && !reads->parameter_steps.contains(origin.step)) {
      reads->variables.try_emplace(origin.step, tensor);
    }
  }
}

std::optional<std::string> own_change(const Reads& reads) {
  for (const auto& [parameter, read] : reads.parameters) {
    if (!read.is(parameter->value) || !read.is_unchanged()) {
      return fmt::format("parameter '{}'", printable(parameter->name));
    }
  }

  const auto is_unchanged = [](const auto& variable) { return variable.second.is_unchanged(); };
  if (!std::ranges::all_of(reads.variables, is_unchanged) ||
      std::ranges::any_of(reads.others, &Witness::is_changed_variable)) {
    return "a variable";
  }
  return std::nullopt;
}

/// Names something that has changed since it was read.
std::optional<std::string> change_in(const Reads& reads) {
  for (const std::shared_ptr<const Reads>& graph : reads.graphs) {
    if (auto change = own_change(*graph)) {
      return change;
    }
  }
  return own_change(reads);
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
  const TracingScope tracing(builder, train::note_tensor);
  code();
}

bool Closure::is_current() const {
  return std::ranges::none_of(reads_->others, &train::Witness::is_variable) &&
         !train::change_in(*reads_);
}

void Closure::require_unchanged() const {
  if (const auto change = train::change_in(*reads_)) {
    train::reject(
        "{} has changed since the graph was traced: trace it again, or compile the function itself",
        *change);
  }

  for (train::Reads* reads = train::current_reads; reads != nullptr; reads = reads->outer) {
    reads->graphs.insert(reads_);
    reads->graphs.insert(reads_->graphs.begin(), reads_->graphs.end());
  }
}

bool is_tracing() { return train::current_reads != nullptr; }

}  // namespace tenon
