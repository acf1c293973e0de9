#include <cstddef>
#include <cstdint>
#include <cstring>

#include "../formats/properties.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto input = std::as_bytes(std::span(data, size));
  candor::test::accepts_as_safetensors(input);

  // Few edits of the header would survive the length before it. So try again with the header ending at the last "}".
  const std::size_t brace = std::string_view(reinterpret_cast<const char*>(data), size).rfind('}');
  if (brace == std::string_view::npos || brace < sizeof(std::uint64_t)) return 0;
  const std::uint64_t length = brace + 1 - sizeof length;
  std::vector<std::byte> mended(input.begin(), input.end());
  std::memcpy(mended.data(), &length, sizeof length);
  candor::test::accepts_as_safetensors(mended);
  return 0;
}
