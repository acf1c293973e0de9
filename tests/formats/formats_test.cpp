#include <gtest/gtest.h>

#include <random>
#include <string>

#include "base/file.h"
#include "base/units.h"
#include "formats/gguf_writer.h"
#include "formats/json.h"
#include "formats/model_file.h"
#include "formats/properties.h"
#include "support/expect_error.h"
#include "support/files.h"
#include "support/random_model.h"

namespace candor {
namespace {

namespace fs = std::filesystem;

std::span<const std::byte> bytes_of(const std::string& text) { return std::as_bytes(std::span(text)); }
std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Files are spelled out here, so that the parsers are not tested only against our own writer.

std::string u32(std::uint32_t value) { return text_of(std::as_bytes(std::span(&value, 1))); }
std::string u64(std::uint64_t value) { return text_of(std::as_bytes(std::span(&value, 1))); }
std::string counted(const std::string& text) { return u64(text.size()) + text; }

std::string tensor_entry(const std::string& name, const std::vector<std::uint64_t>& shape, std::uint32_t type = 0,
                         std::uint64_t offset = 0) {
  std::string entry = counted(name) + u32(shape.size());
  for (const std::uint64_t size : shape) entry += u64(size);
  return entry + u32(type) + u64(offset);
}

std::string gguf_file(const std::vector<std::string>& keys, const std::vector<std::string>& tensors,
                      const std::string& data = std::string(128, 'd'), std::size_t alignment = 32) {
  std::string file = "GGUF" + u32(3) + u64(tensors.size()) + u64(keys.size());
  for (const std::string& key : keys) file += key;
  for (const std::string& tensor : tensors) file += tensor;
  return file + std::string((alignment - file.size() % alignment) % alignment, '\0') + data;
}

std::string sample_gguf() {
  return gguf_file(
      {counted("flag") + u32(7) + "\1", counted("general.alignment") + u32(4) + u32(64),
       counted("minus") + u32(5) + u32(-2), counted("name") + u32(8) + counted("tiny"),
       counted("scores") + u32(9) + u32(6) + u64(2) + u32(0x3f800000) + u32(0xc0000000),
       counted("tokens") + u32(9) + u32(8) + u64(2) + counted("a") + counted(""), counted("wide") + u32(10) + u64(7)},
      {tensor_entry("matrix", {32, 1}, 8), tensor_entry("vector", {16}, 0, 64)},
      std::string(34, 'm') + std::string(30, '\0') + std::string(64, 'v'), 64);
}

std::string safetensors_entry(const std::string& name, const std::string& shape, const std::string& offsets,
                              const std::string& type = "F16") {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{}]}})", name, type, shape, offsets);
}

std::string sample_safetensors() {
  return counted(R"({"__metadata__":{"format":"pt"},)" + safetensors_entry("b", "2,3", "0,12", "BF16") + "," +
                 safetensors_entry("a", "", "12,16", "F32") + "}  ") +
         "bbbbbbbbbbbbaaaa";
}

TEST(Gguf, ReadsVersions2And3) {
  for (const std::uint32_t version : {2, 3}) {
    const std::string file = sample_gguf().replace(4, 4, u32(version));
    const Gguf gguf = parse_gguf(bytes_of(file));
    EXPECT_EQ(gguf.version, version);
    EXPECT_EQ(gguf.metadata.find_flag("flag"), true);
    EXPECT_EQ(gguf.metadata.number("minus"), -2);
    EXPECT_EQ(gguf.metadata.count("wide"), 7U);
    EXPECT_EQ(gguf.metadata.string("name"), "tiny");
    EXPECT_EQ(gguf.metadata.numbers("scores"), (std::vector<double>{1, -2}));
    EXPECT_EQ(gguf.metadata.strings("tokens").size(), 2U);
    EXPECT_EQ(gguf.tensors.at(0).type, WeightType::q8_0);
    EXPECT_EQ(text_of(gguf.tensors.at(0).data), std::string(34, 'm'));
    EXPECT_EQ(text_of(gguf.tensors.at(1).data), std::string(64, 'v'));
    EXPECT_ERROR(gguf.metadata.count("minus"), "cannot be a count");
    EXPECT_ERROR(gguf.metadata.string("tokens"), "is not a string");
    EXPECT_ERROR(gguf.metadata.number("absent"), "is missing");
  }
}

TEST(Gguf, WritesBackTheSameBytes) {
  const test::TemporaryFolder folder;
  const std::string file = sample_gguf();
  const Gguf gguf = parse_gguf(bytes_of(file));
  write_gguf(folder.path() / "copy", gguf.metadata, gguf.tensors);
  EXPECT_EQ(read_file(folder.path() / "copy", MiB), file);
}

TEST(Gguf, NamesWhatIsWrong) {
  const std::string key = counted("k") + u32(4) + u32(1);
  const std::vector<std::pair<std::string, const char*>> cases = {
      {sample_gguf().replace(4, 4, u32(1)), "version 1"},
      {sample_gguf().replace(4, 4, u32(3 << 24)), "big-endian"},
      {sample_safetensors(), "a safetensors file"},
      {"PK\3\4 data.pkl", "PyTorch"},
      {"\xEF\xBB\xBF\r\n<HTML>", "HTML"},
      {gguf_file({key, key}, {}), "twice"},
      {gguf_file({counted("k") + u32(13)}, {}), "unknown value type 13"},
      {gguf_file({counted("k") + u32(9) + u32(9) + u64(1)}, {}), "arrays of arrays"},
      {gguf_file({counted("k") + u32(9) + u32(8) + u64(1 << 30)}, {}), "the limit is"},
      {gguf_file({counted("k") + u32(9) + u32(10) + u64(1ULL << 61)}, {}), "the limit is"},
      {gguf_file({counted("general.alignment") + u32(4) + u32(0)}, {}), "power of two"},
      {gguf_file({}, {tensor_entry("t", {})}), "0 dimensions"},
      {gguf_file({}, {tensor_entry("t", {1, 1, 1, 1, 1})}), "5 dimensions"},
      {gguf_file({}, {tensor_entry("t", {8, 0})}), "absurd"},
      {gguf_file({}, {tensor_entry("t", {1ULL << 32, 1ULL << 32})}), "absurd"},
      {gguf_file({}, {tensor_entry("t", {48}, 8)}), "not whole Q8_0 blocks"},
      {gguf_file({}, {tensor_entry("t", {8}, 0, 4)}), "not aligned"},
      {gguf_file({}, {tensor_entry("t", {8}, 0, -32)}), "absurd"},
      {gguf_file({}, {tensor_entry("t", {8}), tensor_entry("t", {8}, 0, 32)}), "twice"},
      {gguf_file({}, {tensor_entry("t", {9}), tensor_entry("u", {8}, 0, 32)}), "overlaps"},
  };
  for (const auto& bad : cases) EXPECT_ERROR(parse_gguf(bytes_of(bad.first)), bad.second);
}

class Shards : public testing::Test {
 protected:
  fs::path path(unsigned number) const { return folder_.path() / fmt::format("m-{:05}-of-00003.gguf", number); }

  void write(unsigned number, const std::string& tensor, unsigned tensor_count = 3) const {
    Metadata metadata;
    if (number == 1) metadata.set_string("general.name", "whole");
    metadata.set_count("split.no", number - 1);
    metadata.set_count("split.count", 3);
    metadata.set_count("split.tensors.count", tensor_count);
    test::RandomTensors tensors;
    tensors.add_vector(tensor, number, 0);
    write_gguf(path(number), metadata, tensors.tensors());
  }

  void SetUp() override {
    for (const unsigned number : {1, 2, 3}) write(number, fmt::format("t{}", number));
  }

 private:
  test::TemporaryFolder folder_;
};

TEST_F(Shards, AnyPartOpensTheWhole) {
  for (const unsigned number : {1, 2, 3}) {
    const ModelFile file(path(number));
    EXPECT_EQ(file.metadata().string("general.name"), "whole");
    EXPECT_EQ(file.parameters(), 6U);
    EXPECT_EQ(file.tensors().back().name, "t3");
  }
}

TEST_F(Shards, PartsMustBelongTogether) {
  write(1, "t1", 4);
  EXPECT_ERROR(ModelFile{path(1)}, "3 tensors instead of 4");
  write(3, "t1");
  EXPECT_ERROR(ModelFile{path(1)}, "in two parts");
  fs::rename(path(3), path(2));
  EXPECT_ERROR(ModelFile{path(1)}, "is not part 2 of 3");
  write(2, "t2");
  EXPECT_ERROR(ModelFile{path(1)}, "part 3 of 3 is missing");
  fs::rename(path(1), path(4));
  EXPECT_ERROR(ModelFile{path(4)}, "its name does not end like");
}

TEST(Safetensors, ReadsTensorsInFileOrder) {
  const std::string file = sample_safetensors();
  const std::vector<StoredTensor> tensors = parse_safetensors(bytes_of(file));
  ASSERT_EQ(tensors.size(), 2U);
  EXPECT_EQ(tensors[0].type, "BF16");
  EXPECT_EQ(tensors[0].shape, (std::vector<std::uint64_t>{3, 2}));
  EXPECT_EQ(text_of(tensors[1].data), "aaaa");
}

TEST(Safetensors, NamesWhatIsWrong) {
  const auto file = [](const std::string& entries) { return counted("{" + entries + "}") + "12345678"; };
  const std::vector<std::pair<std::string, const char*>> cases = {
      {sample_gguf(), "a GGUF file"},
      {u64(1ULL << 63) + "{}", "the limit is"},
      {file("\"t\":" + std::string(100'000, '[')), "nested"},
      {file("\"t\":1e999"), "too large"},
      {file("\"t\":{}"), "t.dtype is missing"},
      {file(safetensors_entry("t", "8", "0,8", "F8_E4M3")), "F8_E4M3"},
      {file(safetensors_entry("t", "4", "0,8", "Q8_0")), "Q8_0"},
      {file(safetensors_entry("t", "-4", "0,8")), "t.shape[0] is -4"},
      {file(safetensors_entry("t", "4294967296,4294967296", "0,0")), "t.shape[1]"},
      {file(safetensors_entry("t", "4", "8,0")), "t.data_offsets[1]"},
      {file(safetensors_entry("t", "4", "0")), "not a pair"},
      {file(safetensors_entry("t", "3", "0,8")), "its shape needs 6"},
      {file(safetensors_entry("t", "3", "2,8")), "follows a gap"},
      {file(safetensors_entry("t", "3", "0,6")), "2 bytes follow"},
      {file(safetensors_entry("t", "4", "0,8") + "," + safetensors_entry("u", "1", "6,8")), "overlaps"},
  };
  for (const auto& bad : cases) EXPECT_ERROR(parse_safetensors(bytes_of(bad.first)), bad.second);
}

TEST(Json, NamesThePlaceOfAProblem) {
  const Json json = Json::parse("\xEF\xBB\xBF\r\n{\"a\": [{\"b\": 4096.0, \"c\": null, \"[\": \"\\\"[\"}]}\r\n", "f");
  const Json item = json["a"].items().at(0);
  EXPECT_EQ(item["b"].count(1, 4096), 4096U);
  EXPECT_EQ(item["c"]["d"].number_or(5), 5);
  EXPECT_ERROR(item["b"].count(1, 4095), "f: a[0].b is 4096, not a whole number from 1 to 4095");
  EXPECT_ERROR(item["x"]["y"].string(), "f: a[0].x.y is missing");
  EXPECT_ERROR(item["b"].flag_or(true), "f: a[0].b is not true or false");
  EXPECT_ERROR(Json::parse("{\n\"a\": 1,\n}", "f"), "f: line 3 is not valid JSON");
  EXPECT_ERROR(Json::parse("{\"a\": ", "f"), "truncated");
  EXPECT_ERROR(Json::parse("{\"a\": [1, 2, 3]}", "f", 3), "limit of 3 values");
}

TEST(Properties, EveryPrefixIsCalledTruncated) {
  const std::string gguf = sample_gguf();
  for (std::size_t size = 1; size < gguf.size(); ++size) {
    EXPECT_ERROR(parse_gguf(bytes_of(gguf.substr(0, size))), "truncated") << size;
  }
  // Before its ninth byte, nothing marks a file as safetensors.
  const std::string safetensors = sample_safetensors();
  for (std::size_t size = 9; size < safetensors.size(); ++size) {
    EXPECT_ERROR(parse_safetensors(bytes_of(safetensors.substr(0, size))), "truncated") << size;
  }
}

void try_mutations(const std::string& sample, bool (*accepts)(std::span<const std::byte>)) {
  const std::vector<std::string> edges = {
      u32(0), u32(9), u32(-1), u64(1ULL << 32), u64(1ULL << 63), u64(-1), "0", "9", "-", "1e99", "[", "\""};
  constexpr int trials = 5000;
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < trials; ++trial) {
    std::string file = sample;
    for (int edit = 0; edit <= trial % 3; ++edit) {
      const std::string bytes = random() % 2 == 0 ? edges[random() % edges.size()] : u32(random()).substr(0, 1);
      const std::size_t at = random() % file.size();
      file.replace(at, bytes.size(), bytes);
    }
    // An allocation of the exact size lets the sanitizer see a read past the end.
    const std::vector<std::byte> exact(bytes_of(file).begin(), bytes_of(file).end());
    accepted += static_cast<int>(accepts(exact));
  }
  EXPECT_GT(accepted, trials / 100);
  EXPECT_LT(accepted, trials);
}

TEST(Properties, ADamagedGgufIsRefusedOrSound) { try_mutations(sample_gguf(), test::accepts_as_gguf); }
TEST(Properties, DamagedSafetensorsAreRefusedOrSound) {
  try_mutations(sample_safetensors(), test::accepts_as_safetensors);
}

}  // namespace
}  // namespace candor
