#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace candor {

// The values are GGUF's type numbers.
enum class MetadataType : std::uint32_t { u8, i8, u16, i16, u32, i32, f32, boolean, string, array, u64, i64, f64 };

// 0 for strings and arrays.
std::size_t element_bytes(MetadataType type);

// One value or an array of them, in the type that the file gave it, so that it can be written back unchanged.
struct MetadataValue {
  MetadataType type = MetadataType::u8;  // Of the elements; never `array`.
  bool is_array = false;
  std::vector<std::byte> numbers;  // Little-endian elements, unless they are strings.
  std::vector<std::string> strings;

  std::size_t size() const;
  double number(std::size_t index) const;
};

// The keys and values of a GGUF file. find_ gives nothing for an absent key and the others throw; a value of the wrong
// kind is always an error that names the key.
class Metadata {
 public:
  using Entries = std::map<std::string, MetadataValue, std::less<>>;
  const Entries& entries() const { return entries_; }
  bool contains(std::string_view key) const { return entries_.contains(key); }

  // A whole number from 0 to 2^32 - 1, of any integer type.
  std::optional<std::uint32_t> find_count(std::string_view key) const;
  // A finite number of any numeric type.
  std::optional<float> find_number(std::string_view key) const;
  std::optional<bool> find_flag(std::string_view key) const;
  std::optional<std::string_view> find_string(std::string_view key) const;

  std::uint32_t count(std::string_view key) const;
  float number(std::string_view key) const;
  std::string_view string(std::string_view key) const;
  std::span<const std::string> strings(std::string_view key) const;
  std::vector<double> numbers(std::string_view key) const;

  // The types that llama.cpp expects: u32, f32, bool, string, and arrays of string, f32 and i32.
  void set_count(std::string key, std::uint32_t value);
  void set_number(std::string key, float value);
  void set_flag(std::string key, bool value);
  void set_string(std::string key, std::string value);
  void set_strings(std::string key, std::vector<std::string> values);
  void set_numbers(std::string key, std::span<const float> values);
  void set_integers(std::string key, std::span<const std::int32_t> values);
  void set(std::string key, MetadataValue value);
  void erase(std::string_view key);

 private:
  const MetadataValue* find(std::string_view key) const;

  Entries entries_;
};

}  // namespace candor
