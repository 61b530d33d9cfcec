/// How one of Tenon's operators is written as ONNX's.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tenon/format.hpp>
#include <vector>

namespace tenon::onnx_format {

using namespace sdk;

/// The name of a value in the file. An empty one leaves an optional input out.
using Name = std::string;
using NameList = std::vector<Name>;

/// One node to write, and the ONNX graph that it goes to.
class ExportNode : public Node {
 public:
  explicit ExportNode(const Node& node) : Node(node) {}
  virtual ~ExportNode() = default;

  /// The name of an input.
  virtual Name in(int input) = 0;

  /// Adds a node on the way to the result. An argument that is a dtype becomes ONNX's number for
  /// it.
  virtual Name emit(const std::string& type, const NameList& inputs,
                    const Arguments& arguments = {}) = 0;

  /// Adds the node that gives the outputs.
  virtual void finish(const std::string& type, const NameList& inputs,
                      const Arguments& arguments = {}) = 0;

  /// Like `finish`, where the arguments that are graphs take these names for their last inputs.
  virtual void finish_with_bodies(const std::string& type, const NameList& inputs,
                                  const Arguments& arguments, const NameList& captures) = 0;

  /// Adds a node that has a result for each output, all of its first input's dtype. `lists` are its
  /// attributes that list strings.
  virtual NameList emit_all(const std::string& type, const NameList& inputs,
                            const Arguments& arguments,
                            const std::map<std::string, NameList>& lists) = 0;

  /// Makes a value one of the outputs, in that output's dtype.
  virtual void finish_output(int index, const Name& value) = 0;

  virtual Name constant(const TensorView& tensor) = 0;

  Name integers(Ints numbers);
  Name scalar(double number, DType dtype);

  /// An input in another dtype.
  Name in_as(int index, DType dtype);

  /// An input of one element, with rank 0.
  Name in_as_scalar(int index, DType dtype);

  /// An input of integers of rank 0 or 1, as the vector of int64 that ONNX asks for.
  Name in_as_list(int index);

  NameList all_in();

  Name reshaped(const Name& x, const Name& shape);
  Name flattened(const Name& x);

  /// Adds an attribute that is a list under ONNX's name for it, unless it is empty.
  void add_list(const char* name, const char* onnx_name, Arguments& arguments) const;
};

/// A scatter's attribute `combine`, in ONNX's words.
Argument scatter_reduction(const ExportNode& node);

/// The rules, by the name of Tenon's operator.
using Exporters = std::map<std::string_view, std::function<void(ExportNode&)>>;

void add_arithmetic_exporters(Exporters& exporters);
void add_control_exporters(Exporters& exporters);
void add_convention_exporters(Exporters& exporters);
void add_indexing_exporters(Exporters& exporters);
void add_layout_exporters(Exporters& exporters);
void add_network_exporters(Exporters& exporters);
void add_recurrence_exporters(Exporters& exporters);

}  // namespace tenon::onnx_format
