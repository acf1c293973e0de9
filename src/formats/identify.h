#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace candor {

// The error for a file that is not in the `expected` format. It says what the file is instead, if that is one of the
// things that people end up with when they meant to download a model.
Error wrong_kind_of_file(std::span<const std::byte> file, std::string_view expected);

// The errors for a file that is in the right format, but broken.
Error damaged_file(const std::string& cause);
Error truncated_file(std::string_view part, std::uint64_t needed_bytes, std::uint64_t file_bytes);

std::string_view without_byte_order_mark(std::string_view text);

// Whether the folder has an entry of this name. A broken link counts, so that it is reported instead of passed over.
bool is_listed(const std::filesystem::path& path);

}  // namespace candor
