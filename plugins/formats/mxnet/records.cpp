// The list of arrays. Names come last and records have no length, so it is read in two passes.

#include <algorithm>
#include <optional>

#include "arrays.hpp"

namespace tenon::mxnet {
namespace {

constexpr uint32_t kVersion1 = 0xF993FAC8;
constexpr uint32_t kVersion2 = 0xF993FAC9;
constexpr uint32_t kVersion3 = 0xF993FACA;  // The first in which rank 0 is a scalar's.

/// Elements that lie in the file.
struct Block {
  DType dtype = DType::unknown;
  Shape shape;
  uint64_t offset = 0;
};

struct Record {
  Shape shape;
  Block values;

  /// None, or one for an array of sparse rows, or two for CSR.
  std::vector<Block> indices;
};

class RecordReader {
 public:
  explicit RecordReader(Stream file) : file_(file) {}

  template <typename Number>
  Number next() {
    Number number{};
    file_.read(position_, &number, sizeof(number));
    position_ += sizeof(number);
    return number;
  }

  std::string next_name() {
    const auto length = next<uint64_t>();
    const std::string name = file_.read(position_, length);
    position_ += length;
    return name;
  }

  /// Nothing for a record that holds no array.
  std::optional<Record> next_record() {
    const auto version = next<uint32_t>();
    const bool has_magic = version >= kVersion1 && version <= kVersion3;
    const int32_t index_count = has_magic && version >= kVersion2 ? next<int32_t>() : 0;
    require(index_count >= 0 && index_count <= 2, "an array has the storage type ", index_count);

    Record record;
    if (index_count > 0) {
      record.values.shape = next_shape<int64_t>(next<int32_t>());
    }
    const int64_t rank = has_magic ? int64_t{next<int32_t>()} : int64_t{version};
    if (rank == (version == kVersion3 ? -1 : 0)) {
      return std::nullopt;
    }
    record.shape = has_magic ? next_shape<int64_t>(rank) : next_shape<uint32_t>(rank);
    if (version == kVersion3 &&
        std::ranges::any_of(record.shape, [](Dim size) { return size.is(-1); })) {
      return std::nullopt;
    }

    next<uint64_t>();  // The device that it was on.
    record.values.dtype = dtype_of_code(next<int32_t>());
    record.values.shape = index_count > 0 ? record.values.shape : record.shape;
    record.indices.resize(index_count);
    for (Block& index : record.indices) {
      index.dtype = dtype_of_code(next<int32_t>());
      index.shape = next_shape<int64_t>(next<int32_t>());
    }

    // Saved while it was still being computed, a sparse array says that it stores nothing. Its last
    // index is written later, and has the true count.
    if (index_count > 0 && !record.values.shape.empty()) {
      record.values.shape[0] = record.indices.back().shape.count();
    }

    pass(record.values);
    for (Block& index : record.indices) {
      pass(index);
    }
    return record;
  }

 private:
  template <typename Extent>
  Shape next_shape(int64_t rank) {
    require(rank >= 0 && rank <= kMaxRank, "an array has the rank ", rank, "; the limit is ",
            kMaxRank);
    Shape shape;
    while (shape.rank() < rank) {
      const auto size = static_cast<int64_t>(next<Extent>());
      require(size >= -1, "an array has the size ", size);
      shape.push_back(size);
    }
    return shape;
  }

  void pass(Block& block) {
    require(std::ranges::none_of(block.shape, [](Dim size) { return size.is(-1); }),
            "an array has the size -1");
    const auto bytes =
        static_cast<uint64_t>((block.shape.count() * element_bytes(block.dtype)).value());
    require(bytes <= file_.length() - position_, "the file is cut short: an array needs ", bytes,
            " bytes, and ", file_.length() - position_, " are left");
    block.offset = position_;
    position_ += bytes;
  }

  Stream file_;
  uint64_t position_ = 0;
};

/// A block in memory, as a vector.
class LoadedBlock {
 public:
  LoadedBlock(Stream file, const Block& block)
      : dtype_(block.dtype),
        count_(block.shape.count().value()),
        words_((count_ * element_bytes(dtype_) / sizeof(uint64_t)) + 1) {
    file.read(block.offset, words_.data(), count_ * element_bytes(dtype_));
  }

  TensorView view() { return {dtype_, {&count_, 1}, {&kStride, 1}, words_.data()}; }

 private:
  static constexpr int64_t kStride = 1;

  DType dtype_;
  int64_t count_;
  std::vector<uint64_t> words_;
};

Value load_record(const ImportBuilder& builder, Stream file, const Record& record,
                  const std::string& name) {
  const Port port{.name = name, .dtype = record.values.dtype, .shape = record.shape};
  if (record.indices.empty()) {
    return builder.stored_constant(port, file, record.values.offset);
  }

  LoadedBlock values(file, record.values);
  LoadedBlock rows(file, record.indices.front());
  LoadedBlock columns(file, record.indices.back());
  return add_densified(
      builder, port,
      {.values = values.view(),
       .rows = rows.view(),
       .columns = record.indices.size() == 2 ? std::optional(columns.view()) : std::nullopt});
}

}  // namespace

std::vector<StoredArray> list_records(const ReadContext& ctx, Stream file) {
  RecordReader reader(file);
  reader.next<uint64_t>();  // The signature.
  reader.next<uint64_t>();  // Reserved.

  std::vector<std::optional<Record>> records;
  for (auto count = reader.next<uint64_t>(); count > 0; --count) {
    records.push_back(reader.next_record());
  }
  const auto name_count = reader.next<uint64_t>();
  require(name_count == 0 || name_count == records.size(), "the file has ", name_count,
          " names for ", records.size(), " arrays");

  std::vector<StoredArray> arrays;
  for (size_t index = 0; index < records.size(); ++index) {
    const std::string name = name_count == 0 ? to_text("arr_", index) : reader.next_name();
    if (!records[index]) {
      ctx.log(LogLevel::warning, to_text("record ", index, " of ", file.name(), " holds no array"));
      continue;
    }
    const ImportBuilder builder(ctx.raw_builder());
    arrays.push_back({name, [builder, file, record = *records[index]](const std::string& as) {
                        return load_record(builder, file, record, as);
                      }});
  }
  return arrays;
}

}  // namespace tenon::mxnet
