/// MXNet's files of arrays: the list that every release writes, and the zip archive of 2.x.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <tenon/format.hpp>
#include <vector>

namespace tenon::mxnet {

using namespace sdk;

/// An array of a file, which takes memory only if it is loaded.
struct StoredArray {
  std::string name;

  /// Adds it as a constant of this name. A sparse array becomes dense.
  std::function<Value(const std::string&)> load;
};

bool looks_like_arrays(std::string_view head);

/// In the file's order. Arrays without names are called arr_0, arr_1 and so on.
std::vector<StoredArray> list_arrays(const ReadContext& ctx, Stream file);

/// The same, for each of the two forms.
std::vector<StoredArray> list_records(const ReadContext& ctx, Stream file);
std::vector<StoredArray> list_members(const ReadContext& ctx, Stream file);

/// The dtype of one of MXNet's codes.
DType dtype_of_code(int64_t code);

/// The stored parts of a sparse array. `rows` are the numbers of the stored rows, or with `columns`
/// where each row's entries start.
struct SparseParts {
  TensorView values;
  TensorView rows;
  std::optional<TensorView> columns;
};

Value add_densified(const ImportBuilder& builder, const Port& port, const SparseParts& parts);

}  // namespace tenon::mxnet
