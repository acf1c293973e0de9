#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace candor {

// Who wrote a byte of a prompt. Only the template's bytes can spell a control token.
enum class Origin : std::uint8_t { chat_template, message };

// Text that remembers the origin of each byte through slicing and joining.
class MarkedText {
 public:
  static constexpr std::size_t max_bytes = std::size_t{32} << 20;  // Growing past it is an Error.

  MarkedText() = default;
  MarkedText(std::string_view text, Origin origin) { append(text, origin); }

  std::string_view view() const { return bytes_; }
  std::size_t size() const { return bytes_.size(); }
  std::size_t memory_bytes() const { return bytes_.size() + changes_.size() * sizeof(std::uint32_t); }

  // `message` if any byte of [begin, end) came from one.
  Origin origin(std::size_t begin, std::size_t end) const;
  MarkedText slice(std::size_t begin, std::size_t end) const;

  void append(std::string_view text, Origin origin = Origin::chat_template);
  void append(const MarkedText& other) { append(other, 0, other.size()); }
  void append(const MarkedText& other, std::size_t begin, std::size_t end);

 private:
  std::size_t changes_up_to(std::size_t offset) const;

  std::string bytes_;
  std::vector<std::uint32_t> changes_;  // The ascending offsets at which the origin flips, first to `message`.
};

}  // namespace candor
