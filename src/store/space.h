#pragma once

#include <cstdint>
#include <string_view>

namespace candor::store {

// Throws unless there is room for both: a download into the Hugging Face cache and a conversion into the store.
void check_space(std::string_view model, std::uint64_t download_bytes, std::uint64_t converted_bytes);

}  // namespace candor::store
