#include <cstring>
#include <span>

#include "support/folders.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using namespace std::string_literals;

std::string file_of(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  std::string prefix(sizeof(length), '\0');
  std::memcpy(prefix.data(), &length, sizeof(length));
  return prefix + header + data;
}

NamedTensors read(const std::string& bytes, const std::string& name = "model.safetensors") {
  return runtime().read_tensors(std::as_bytes(std::span(bytes)), name);
}

/// What the format's own library, version 0.8, wrote for four tensors of PyTorch's.
std::string reference_file() {
  return file_of(R"({"__metadata__":{"format":"pt"},)"
                 R"("empty":{"dtype":"I64","shape":[3,0],"data_offsets":[0,0]},)"
                 R"("scalar":{"dtype":"F32","shape":[],"data_offsets":[0,4]},)"
                 R"("half":{"dtype":"BF16","shape":[1,2],"data_offsets":[4,8]},)"
                 R"("flags":{"dtype":"BOOL","shape":[2],"data_offsets":[8,10]}}      )",
                 "\x00\x00\xc0\x3f\x80\x3f\x00\xc0\x01\x00"s);
}

TEST(Safetensors, ReadsTheReferenceLibrarysFileUnderAnyName) {
  for (const char* name : {"model.safetensors", "model.bin"}) {
    const NamedTensors tensors = read(reference_file(), name);
    EXPECT_EQ(tensors.size(), 4);
    EXPECT_THAT(tensors["empty"], IsTensor(ints({3, 0}, {})));
    EXPECT_THAT(tensors["scalar"], IsTensor(scalar(1.5)));
    EXPECT_THAT(tensors["half"], IsTensor(tensor(DType::bfloat16, {1, 2}, {1, -2})));
    EXPECT_THAT(tensors["flags"], IsTensor(tensor(DType::boolean, {2}, {1, 0})));
  }
}

TEST(Safetensors, AlignsWhatItWrites) {
  const ScratchFolder folder;
  runtime().write_tensors(folder / "two.safetensors",
                          {{"a", tensor(DType::int8, {1}, {1})}, {"b", scalar(1.5)}});
  EXPECT_EQ(read_file(folder / "two.safetensors"),
            file_of(R"({"a":{"data_offsets":[4,5],"dtype":"I8","shape":[1]},)"
                    R"("b":{"data_offsets":[0,4],"dtype":"F32","shape":[]}}       )",
                    "\x00\x00\xc0\x3f\x01"s));
}

TEST(Safetensors, KeepsEveryDTypeShapeAndName) {
  NamedTensors tensors{{"größe \"quoted\"\n", runtime().call("transpose", {counting({2, 3})})}};
  for (const DType dtype : sdk::kDTypes) {
    for (const Shape& shape : {Shape{}, Shape{0}, Shape{1}, Shape{3, 0}, Shape{2, 3}}) {
      tensors.add(std::string(name_of(dtype)) + to_string(shape), counting(shape, dtype));
    }
  }

  const ScratchFolder folder;
  runtime().write_tensors(folder / "all.safetensors", tensors);
  const NamedTensors back = runtime().read_tensors(folder / "all.safetensors");
  EXPECT_EQ(back.size(), tensors.size());
  for (const auto& [name, expected] : tensors) {
    EXPECT_THAT(back[name], IsTensor(expected)) << name;
  }

  runtime().write_tensors(folder / "none.safetensors", {});
  EXPECT_TRUE(runtime().read_tensors(folder / "none.safetensors").empty());
}

TEST(Safetensors, RejectsAFileThatIsCutOrExtended) {
  const std::string whole = reference_file();
  for (size_t length = 1; length < whole.size(); ++length) {
    EXPECT_THAT([&] { read(whole.substr(0, length)); }, Rejects("cut short")) << length;
  }
  EXPECT_THAT([&] { read(whole + "more"); }, Rejects("4 bytes after its last tensor"));
  EXPECT_THAT([&] { read("<!DOCTYPE html><html>"); }, Rejects("it is no safetensors file"));
}

TEST(Safetensors, NamesWhatIsWrongWithAHeader) {
  const auto reading = [](const std::string& fields) {
    return [=] { read(file_of(R"({"w":{)" + fields + "}}", "1234")); };
  };
  const auto with_shape = [&](const std::string& shape) {
    return reading(R"("dtype":"F32","data_offsets":[0,4],"shape":)" + shape);
  };
  EXPECT_THAT(reading("no json"), Rejects("its header is not a JSON object"));
  EXPECT_THAT(reading(""), Rejects(R"(tensor "w" has no dtype)"));
  EXPECT_THAT(reading(R"("dtype":"F8_E4M3")"), Fails(ErrorCode::unsupported, "F8_E4M3"));
  EXPECT_THAT(with_shape("1"), Rejects("has no list 'shape'"));
  EXPECT_THAT(with_shape("[-1]"), Rejects("must hold whole numbers from 0"));
  EXPECT_THAT(with_shape("[2]"), Rejects("takes 8 bytes, but is given 4"));
  EXPECT_THAT(with_shape("[4294967296,4294967296]"), Rejects("too large"));
  EXPECT_THAT(reading(R"("dtype":"I16","shape":[],"data_offsets":[2,4])"),
              Rejects("starts at offset 2, but those before it end at 0"));
}

TEST(Safetensors, ADTypeThatTenonLacksFailsOnlyWhoAsksForIt) {
  const NamedTensors tensors =
      read(file_of(R"({"narrow":{"dtype":"F8_E4M3","shape":[1],"data_offsets":[0,1]},
                       "flags":{"dtype":"BOOL","shape":[3],"data_offsets":[1,4]}})",
                   std::string("a\xff\0\2", 4)));
  EXPECT_THAT(tensors["flags"].to_doubles(), testing::ElementsAre(1, 0, 1));
  EXPECT_THAT([&] { tensors["narrow"]; }, Fails(ErrorCode::unsupported, "F8_E4M3"));

  const ScratchFolder folder;
  EXPECT_THAT([&] { runtime().write_tensors(folder / "copy.safetensors", tensors); },
              Rejects("would lose 'narrow'"));
}

TEST(Safetensors, RefusesToWriteANameThatItCouldNotRead) {
  const ScratchFolder folder;
  const auto writing = [&](const std::string& name) {
    return [&, name] { runtime().write_tensors(folder / "bad.safetensors", {{name, scalar(1)}}); };
  };
  EXPECT_THAT(writing("__metadata__"), Rejects("cannot be named"));
  EXPECT_THAT(writing("\xff"), Rejects("not UTF-8"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace tenon::test
