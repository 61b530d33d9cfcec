#pragma once

#include <tenon/abi.h>

#include <mutex>
#include <utility>
#include <vector>

#include "tensor/tensor_state.hpp"

namespace tenon::detail {

/// The elements of a large constant, which leave memory while packed forms can give them back.
///
/// Graphs and programs hold a stand-in: a constant with a type and no data, of which views can be
/// taken and forms derived. Whoever needs the elements asks for them, and so keeps them alive.
class Weight {
 public:
  explicit Weight(Tensor elements) : elements_(std::move(elements)) {}

  /// Says that `packed` holds the elements of `view`, a stand-in for this weight or a run of it.
  void remember(TensorState& view, Tensor packed, TenonUnpacker unpacker);

  /// Frees the elements, if they can be had again and nobody else holds them.
  void let_go();

  /// The same, and frees the forms that were derived from them and are not in use.
  void trim();

  /// Elements that have to be unpacked are kept for the next caller if they are to `stay`.
  Tensor elements(const TensorState& root, bool stay);

 private:
  /// The packed form of the bytes from `start` up to `stop`.
  struct Part {
    int64_t start;
    int64_t stop;
    Tensor packed;
    Tensor layout;
    TenonUnpacker unpacker;
  };

  std::mutex mutex_;
  Tensor elements_;

  /// They do not overlap.
  std::vector<Part> parts_;
  bool are_parts_whole_ = false;
};

/// A stand-in for a constant that is large and owns its memory. Any other is given back.
Tensor as_weight(Tensor constant);

/// The tensor itself, or for a stand-in what it stands for, for a passing use.
Tensor with_elements(const Tensor& tensor);

/// The same for a lasting use, which shares one copy with all others.
Tensor with_resident_elements(const Tensor& tensor);

/// The elements of a constant, dense and in the host's memory.
Tensor readable(const Tensor& constant);

/// Frees what nothing uses of a constant: its derived forms, and elements that can be had again.
void trim_constant(TensorState& constant);

}  // namespace tenon::detail
