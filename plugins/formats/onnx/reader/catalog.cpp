#include "reader/catalog.hpp"

#include <algorithm>
#include <climits>

#include "reader/limits.hpp"
#include "reader/newer_schemas.hpp"

namespace tenon::onnx_format {
namespace {

/// An earlier opset is read only where an operator did not change up to this one.
constexpr int kOldestOpset = 6;

constexpr int kNewestMlOpset = 5;

/// The domain of the operators whose names have no namespace.
constexpr std::string_view kBareDomain = "tenon";

/// The default domain has two names.
std::string canonical_domain(const std::string& domain) {
  return domain == "ai.onnx" ? "" : domain;
}

std::string qualified_name(const onnx::NodeProto& node) {
  const std::string domain = canonical_domain(node.domain());
  return domain.empty() ? node.op_type() : to_text(domain, ".", node.op_type());
}

/// Whether a classical model's classes or categories are strings. ZipMap's are never used.
bool needs_strings(const onnx::NodeProto& node) {
  const auto lists_strings = [](const onnx::AttributeProto& attribute) {
    return (attribute.name().ends_with("_strings") && attribute.strings_size() > 0) ||
           attribute.t().data_type() == onnx::TensorProto::STRING;
  };
  return node.domain() == kMlDomain && node.op_type() != "ZipMap" &&
         std::ranges::any_of(node.attribute(), lists_strings);
}

}  // namespace

Opsets::Opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  for (const onnx::OperatorSetIdProto& opset : imports) {
    const std::string domain = canonical_domain(opset.domain());
    require(opset.version() >= 1 && opset.version() <= INT_MAX, "domain '", domain,
            "' has no opset ", opset.version());
    if (domain.empty() && opset.version() > kNewestOpset) {
      unsupported("unsupported ONNX opset ", opset.version(), ": the newest known is ",
                  kNewestOpset);
    }
    versions_[domain] = static_cast<int>(opset.version());
  }
}

int Opsets::version_of(const std::string& domain) const {
  const auto found = versions_.find(canonical_domain(domain));
  if (found == versions_.end() && domain == kMicrosoftDomain) {
    // Some of ONNX Runtime's quantisers leave it out. It has had only one version.
    return 1;
  }
  require(found != versions_.end(), "domain '", domain, "' is used, but is not in opset_import");
  return found->second;
}

Catalog::Catalog(const ReadContext& ctx, const onnx::ModelProto& model) : ctx_(&ctx) {
  for (const onnx::FunctionProto& function : model.functions()) {
    const FunctionKey key(canonical_domain(function.domain()), function.name(),
                          function.overload());
    require(functions_.emplace(key, &function).second, "function '", function.name(),
            "' is defined twice");
  }
}

Meaning Catalog::find(const onnx::NodeProto& node, const Opsets& opsets) {
  const std::string domain = canonical_domain(node.domain());
  const auto function = functions_.find({domain, node.op_type(), node.overload()});
  if (function != functions_.end()) {
    return {.function = function->second};
  }

  const int opset = opsets.version_of(domain);
  if (!domain.empty() && ctx_->has_operator(qualified_name(node), opset)) {
    return {.plugin_op = qualified_name(node)};
  }
  if (domain == kBareDomain && ctx_->has_operator(node.op_type(), opset)) {
    return {.plugin_op = node.op_type()};
  }

  const auto& domains = ctx_->state<Importers::ByDomain>();
  const auto importers = domains.find(domain);
  const bool is_known =
      importers != domains.end() && (domain != kMlDomain || opset <= kNewestMlOpset);
  const Importer* importer = is_known ? importers->second.find(node.op_type(), opset) : nullptr;
  if (importer == nullptr) {
    return {};
  }

  const auto schema_in = [&](int version) {
    return schemas_.find(domain, node.op_type(), version,
                         importers->second.find_signature(node.op_type()));
  };
  const Schema* schema = schema_in(opset);
  require(schema != nullptr, "opset ", opset, " has no operator ", qualified_name(node));
  const bool is_outdated = domain.empty() && opset < kOldestOpset &&
                           schema_in(kOldestOpset)->definition.since_version() > opset;
  return is_outdated ? Meaning{.schema = schema} : Meaning{.importer = importer, .schema = schema};
}

void Catalog::require_supported(const Nodes& nodes, const Opsets& opsets) {
  std::set<std::string> missing;
  survey(nodes, opsets, 0, missing);
  if (missing.empty()) {
    return;
  }

  std::string list;
  for (const std::string& name : missing) {
    list += list.empty() ? name : ", " + name;
  }
  unsupported("unsupported operator", missing.size() == 1 ? "" : "s", " in ", ctx_->source().name(),
              ": ", list);
}

int64_t Catalog::survey(const Nodes& nodes, const Opsets& opsets, int depth,
                        std::set<std::string>& missing) {
  check_nesting(depth);
  int64_t count = nodes.size();
  for (const onnx::NodeProto& node : nodes) {
    const Meaning meaning = find(node, opsets);
    if (!meaning) {
      // The version is named wherever another one might be there.
      const bool has_version = meaning.schema != nullptr || qualified_name(node) != node.op_type();
      missing.insert(has_version ? to_text(qualified_name(node), " (opset ",
                                           opsets.version_of(node.domain()), ")")
                                 : node.op_type());
    } else if (meaning.importer != nullptr && needs_strings(node)) {
      missing.insert(qualified_name(node) + " of strings");
    }

    if (const onnx::FunctionProto* function = meaning.function) {
      if (!expanded_sizes_.contains(function)) {
        const Opsets own(function->opset_import());
        expanded_sizes_[function] = survey(function->node(), own, depth + 1, missing);
      }
      count += expanded_sizes_[function];
    }
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) {
        count += survey(attribute.g().node(), opsets, depth + 1, missing);
      }
    }
    check_node_count(count);
  }
  return count;
}

}  // namespace tenon::onnx_format
