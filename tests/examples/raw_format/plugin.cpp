// A file of one float32 matrix: a signature, its two sizes, and its elements.
#include <array>
#include <tenon/format.hpp>

using namespace tenon::sdk;

namespace {

constexpr std::string_view kSignature = "MATRIX01";

void read_matrix(ReadContext& ctx) {
  require(ctx.source().read(0, kSignature.size()) == kSignature, "it is no matrix");
  std::array<int64_t, 2> sizes{};
  ctx.source().read(kSignature.size(), sizes.data(), sizeof(sizes));
  require(sizes[0] >= 0 && sizes[1] >= 0, "a size is negative");

  const Port port{.name = "matrix", .dtype = DType::float32, .shape = Shape{sizes[0], sizes[1]}};
  ctx.add_output(port, ctx.stored_constant(port, ctx.source(), kSignature.size() + sizeof(sizes)));
}

void write_matrix(WriteContext& ctx) {
  require(ctx.count() == 1 && ctx.tensor(0).dtype() == DType::float32 && ctx.tensor(0).rank() == 2,
          "the file holds one float32 matrix");
  const TensorView matrix = ctx.tensor(0);
  ctx.sink().append(kSignature.data(), kSignature.size());
  ctx.sink().append(matrix.shape().data(), matrix.shape().size_bytes());
  ctx.sink().append(matrix.data(), matrix.bytes());
}

}  // namespace

TENON_PLUGIN(raw_format, "1.0.0", plugin,
             TENON_PROVIDES_FORMATS("matrix", ".matrix") TENON_ON_DEMAND) {
  add_format(plugin, {.name = "matrix",
                      .extensions = ".matrix",
                      .probe = [](std::string_view head) { return head.starts_with(kSignature); },
                      .read_tensors = read_matrix,
                      .write_tensors = write_matrix});
}
