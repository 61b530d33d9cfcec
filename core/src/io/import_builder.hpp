#pragma once

#include <deque>
#include <list>
#include <memory>
#include <vector>

#include "base/stream.hpp"
#include "builder/builder.hpp"
#include "graph/draft.hpp"

namespace tenon::detail {

/// The builder that a format's reader is given. It infers dtypes, but no shapes.
class ImportBuilder final : public TenonBuilder {
 public:
  explicit ImportBuilder(Context& context, int depth = 0) : TenonBuilder(context), depth_(depth) {}

  /// Blames the plugin if it is another kind of builder.
  static ImportBuilder& of(TenonBuilder* builder);

  void add_node(const NodeRequest& node, std::span<TenonValue> outputs) override;
  TenonValue add_constant(Tensor tensor) override;
  const TenonTensor* describe(TenonValue value) override;
  const TenonTensor* read(TenonValue value) override;

  TenonValue add_optional_input(const TenonPort& port, TenonValue fallback);
  TenonValue add_input(const TenonPort& port) override;
  void add_output(const TenonPort& port, TenonValue value) override;

  /// `stream` holds its elements at `offset`, unless it is null and the reader writes them.
  TenonValue add_port_constant(const TenonPort& port, Stream* stream, uint64_t offset);

  /// Notes a member of a file of tensors that is none.
  void leave_out(std::string name, Error error);

  /// These last as long as this builder.
  ImportBuilder& begin_graph() override;
  Stream& keep(std::unique_ptr<Stream> stream);

  /// The graph so far. Nothing can be added afterwards.
  const TenonGraph& finish() override;

  /// Instead of `finish`: the outputs, which must be constants, as tensors for the host to own.
  NamedTensors take_tensors();

 private:
  Draft& draft();

  /// Catches up with the values that the draft has gained, and gives the handle of one.
  TenonValue handle_of(int32_t value);

  int depth_;
  Draft draft_;
  std::map<std::string, int64_t> usual_sizes_;
  std::vector<TenonDType> dtypes_;
  std::deque<TenonTensor> descriptions_;
  std::list<ImportBuilder> children_;
  std::vector<std::unique_ptr<Stream>> streams_;
  std::vector<NamedTensors::LeftOut> left_out_;
  std::shared_ptr<const TenonGraph> finished_;
};

/// Fills in the host's functions that readers use.
void connect_reader_functions(TenonHost& host);

}  // namespace tenon::detail
