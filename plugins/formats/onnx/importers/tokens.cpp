// Operators on text, where its tokens are integers.

#include <cstdint>
#include <string_view>

#include "importer.hpp"

namespace tenon::onnx_format {
namespace {

void import_tf_idf_vectorizer(const ImportNode& node) {
  const auto mode = node.attr<std::string_view>("mode");
  require(mode == "TF" || mode == "IDF" || mode == "TFIDF",
          "'mode' must be TF, IDF or TFIDF, not '", mode, "'");
  require(node.has_attr("pool_int64s"), "tokens that are integers need 'pool_int64s'");

  node.emit("onnx.count_grams", node.inputs(),
            {{"pool", node.attr<Ints>("pool_int64s")},
             {"starts", node.attr<Ints>("ngram_counts")},
             {"columns", node.attr<Ints>("ngram_indexes")},
             {"weights", mode == "TF" ? Floats() : Floats(node.reals("weights"))},
             {"once", mode == "IDF"},
             {"shortest", node.attr<int64_t>("min_gram_length")},
             {"longest", node.attr<int64_t>("max_gram_length")},
             {"most_skipped", node.attr<int64_t>("max_skip_count")}});
}

}  // namespace

TENON_REGISTER(plugin) { Importers::of(plugin).add("TfIdfVectorizer", import_tf_idf_vectorizer); }

}  // namespace tenon::onnx_format
