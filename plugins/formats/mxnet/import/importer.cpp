#include "import/importer.hpp"

#include <algorithm>

namespace tenon::mxnet {

Value ImportNode::step(const std::string& op, const Values& operands,
                       const Arguments& arguments) const {
  return add({.op = op,
              .inputs = operands,
              .arguments = arguments,
              .name = source.name,
              .output_names = {source.name + "/" + op}})[0];
}

Values ImportNode::give(const std::string& op, const Values& operands, const Arguments& arguments,
                        int output_count) const {
  NodeSpec spec{.op = op,
                .inputs = operands,
                .arguments = arguments,
                .output_count = output_count,
                .name = source.name};
  for (int output = 0; output < output_count; ++output) {
    spec.output_names.push_back(source.name + "_output" +
                                (output_count == 1 ? "" : to_text(output)));
  }
  return add(spec);
}

Values ImportNode::give_as_input(const std::string& op, const Values& operands,
                                 const Arguments& arguments) const {
  return give("cast", {step(op, operands, arguments)}, {{"dtype", input(0).dtype()}});
}

void Catalog::add(std::string_view names, const std::function<Values(ImportNode&)>& import,
                  bool takes_label) {
  while (!names.empty()) {
    const size_t space = std::min(names.find(' '), names.size());
    importers_[names.substr(0, space)] = {.import = import, .takes_label = takes_label};
    names.remove_prefix(std::min(space + 1, names.size()));
  }
}

const Importer* Catalog::find(std::string_view op) const {
  const auto found = importers_.find(op);
  return found == importers_.end() ? nullptr : &found->second;
}

}  // namespace tenon::mxnet
