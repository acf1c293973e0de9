#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "base/error.h"
#include "gpu/dispatch.h"

namespace candor::gpu {

// What a back end has compiled of each specialization, in a form of its own.
class Programs {
 public:
  using Compiler = std::function<std::shared_ptr<void>(const Specialization&)>;

  // `compiler` is called on several threads at once.
  explicit Programs(Compiler compiler) : compiler_(std::move(compiler)) {}

  // See Queue::compile().
  std::map<Specialization, Error> compile(const std::set<Specialization>& specializations);
  // Compiles it if need be.
  void* get(const Specialization& specialization);

 private:
  Compiler compiler_;
  std::map<Specialization, std::shared_ptr<void>> compiled_;
};

// Drivers trust compiled code, and crash on any that is damaged. So its files start with a hash of the rest. A failure
// to read or write one only costs time, and is a notice.
std::optional<std::string> read_compiled(const std::filesystem::path& path, std::uint64_t max_bytes);
void write_compiled(const std::filesystem::path& path, const std::string& code);

}  // namespace candor::gpu
