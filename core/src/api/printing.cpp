#include <ostream>
#include <tenon/core/tensor.hpp>
#include <tenon/sdk/tensor_view.hpp>

#include "base/number_format.hpp"
#include "tensor/tensor_state.hpp"
#include "tensor/transfer.hpp"

namespace tenon {
namespace {

/// NumPy's defaults.
constexpr int64_t kMostElementsShown = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr size_t kLineWidth = 75;

/// Stands among the indices of an axis for those that are left out.
constexpr int64_t kGap = -1;

/// Lays a dense tensor in host memory out as NumPy does.
class ArrayPrinter {
 public:
  explicit ArrayPrinter(const TenonTensor& tensor) : view_(tensor) {
    std::vector<int64_t> offsets;
    collect(0, 0, offsets);
    format_elements(offsets);
  }

  std::string print(int64_t axis = 0) {
    const std::string indent(axis + 1, ' ');
    if (axis + 1 == view_.rank()) {
      return print_row(indent);
    }

    std::string text = "[";
    const std::string separator = std::string(view_.rank() - axis - 1, '\n') + indent;
    for (const int64_t index : shown(axis)) {
      text += index == 0 ? "" : separator;
      text += index == kGap ? "..." : print(axis + 1);
    }
    return text + "]";
  }

 private:
  [[nodiscard]] std::vector<int64_t> shown(int64_t axis) const {
    const int64_t size = view_.size(axis);
    const bool has_gap = view_.count() > kMostElementsShown && size > 2 * kEdgeItems;
    std::vector<int64_t> indices;
    for (int64_t index = 0; index < size; ++index) {
      if (has_gap && index == kEdgeItems) {
        indices.push_back(kGap);
        index = size - kEdgeItems;
      }
      indices.push_back(index);
    }
    return indices;
  }

  void collect(int64_t axis, int64_t offset, std::vector<int64_t>& offsets) const {
    if (axis == view_.rank()) {
      offsets.push_back(offset);
      return;
    }
    for (const int64_t index : shown(axis)) {
      if (index != kGap) {
        collect(axis + 1, offset + (index * view_.stride(axis)), offsets);
      }
    }
  }

  void format_elements(const std::vector<int64_t>& offsets);

  std::string print_row(const std::string& indent) {
    // Each level of brackets takes one column from the right.
    const size_t width = kLineWidth - indent.size();
    std::string text;
    std::string line = indent;
    for (const int64_t index : shown(view_.rank() - 1)) {
      const std::string word = index == kGap ? "..." : words_[next_word_++];
      if (line.size() + word.size() > width && line.size() > indent.size()) {
        text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
        line = indent;
      }
      line += word + " ";
    }
    line.back() = ']';
    return "[" + (text + line).substr(indent.size());
  }

  sdk::TensorView view_;
  std::vector<std::string> words_;
  size_t next_word_ = 0;
};

std::string integer_text(const sdk::TensorView& view, int64_t offset) {
  if (view.dtype() == DType::boolean) {
    return view.item<bool>(offset) ? "True" : "False";
  }
  return view.dtype() == DType::uint64 ? std::to_string(view.item<uint64_t>(offset))
                                       : std::to_string(view.item<int64_t>(offset));
}

void ArrayPrinter::format_elements(const std::vector<int64_t>& offsets) {
  if (sdk::kFloats.contains(view_.dtype())) {
    std::vector<double> values;
    std::ranges::transform(offsets, std::back_inserter(values),
                           [this](int64_t offset) { return view_.item<double>(offset); });
    words_ = detail::format_aligned(values, view_.dtype());
    return;
  }

  size_t width = view_.dtype() == DType::boolean ? std::string_view("False").size() : 0;
  for (const int64_t offset : offsets) {
    width = std::max(width, words_.emplace_back(integer_text(view_, offset)).size());
  }
  for (std::string& word : words_) {
    word.insert(0, width - word.size(), ' ');
  }
}

}  // namespace

std::string to_string(const Tensor& tensor) {
  if (!tensor) {
    return "absent";
  }
  if (tensor.is_symbolic()) {
    return "symbolic " + detail::type_text(tensor.dtype(), tensor.partial_shape());
  }
  if (tensor.count() == 0) {
    return "[]";
  }

  const Tensor host = detail::on_host(detail::state_of(tensor));
  const sdk::TensorView view(detail::state_of(host));
  if (view.rank() > 0) {
    return ArrayPrinter(detail::state_of(host)).print();
  }
  return sdk::kFloats.contains(view.dtype())
             ? detail::format_scalar(view.item<double>(), view.dtype())
             : integer_text(view, 0);
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << to_string(tensor);
}

}  // namespace tenon
