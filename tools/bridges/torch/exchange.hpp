#pragma once

#include <dlpack/dlpack.h>

#include <span>
#include <vector>

#include "interpreter.hpp"

namespace tenon::python {

/// PyTorch's tensors as Tenon's and back, through the table of C functions that DLPack defines.
class Exchange {
 public:
  /// Takes the `__dlpack_c_exchange_api__` of PyTorch's tensor class.
  explicit Exchange(const nb::capsule& table);

  /// The same elements, for as long as the caller holds the tensors. None gives an absent tensor.
  [[nodiscard]] std::vector<Tensor> borrow(nb::handle tensors) const;

  /// Hands results over. PyTorch needs each to be dense and to share nothing with the others or
  /// with the `inputs`, so one that does is copied.
  [[nodiscard]] nb::list give(std::vector<Tensor> results, std::vector<Tensor> inputs) const;

 private:
  [[nodiscard]] Device device_at(DLDevice place) const;

  const DLPackExchangeAPI* table_;
};

}  // namespace tenon::python
