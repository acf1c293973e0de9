#include <cstddef>
#include <cstdint>

#include "../formats/properties.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  candor::test::accepts_as_gguf(std::as_bytes(std::span(data, size)));
  return 0;
}
