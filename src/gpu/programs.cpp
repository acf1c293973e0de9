#include "gpu/programs.h"

#include <algorithm>

#include "base/disk.h"
#include "base/file.h"
#include "base/log.h"
#include "base/processor.h"
#include "base/thread_pool.h"

namespace candor::gpu {
namespace {

constexpr std::size_t seal_bytes = 16;
std::string seal(std::string_view code) { return fmt::format("{:016x}", std::hash<std::string_view>()(code)); }

}  // namespace

std::map<Specialization, Error> Programs::compile(const std::set<Specialization>& specializations) {
  std::vector<decltype(compiled_)::iterator> missing;
  for (const Specialization& specialization : specializations) {
    const auto entry = compiled_.try_emplace(specialization).first;
    if (entry->second == nullptr) missing.push_back(entry);
  }
  std::vector<std::optional<Error>> errors(missing.size());
  ThreadPool pool(std::clamp<unsigned>(missing.size(), 1, usable_cores()));
  pool.for_each(missing.size(), [&](std::size_t index, unsigned /*thread*/) {
    try {
      missing[index]->second = compiler_(missing[index]->first);
    } catch (const Error& error) {
      errors[index] = error;
    }
  });
  std::map<Specialization, Error> failures;
  for (std::size_t index = 0; index < missing.size(); ++index) {
    if (const std::optional<Error>& error = errors[index]) failures.emplace(missing[index]->first, *error);
  }
  return failures;
}

void* Programs::get(const Specialization& specialization) {
  std::shared_ptr<void>& program = compiled_[specialization];
  if (program == nullptr) program = compiler_(specialization);
  return program.get();
}

std::optional<std::string> read_compiled(const std::filesystem::path& path, std::uint64_t max_bytes) {
  const std::uint64_t bytes = file_bytes(path).value_or(0);
  if (bytes < seal_bytes || bytes > max_bytes) return std::nullopt;
  try {
    const std::string content = read_file(path, max_bytes);
    std::string code = content.substr(std::min(seal_bytes, content.size()));
    if (content.starts_with(seal(code))) return code;
    log::notice(fmt::format("{} is damaged, so the shaders are compiled again", path.string()));
  } catch (const Error& error) {
    log::notice(error.about("the shaders are compiled again").what());
  }
  return std::nullopt;
}

void write_compiled(const std::filesystem::path& path, const std::string& code) {
  try {
    make_folder(path.parent_path());
    write_file(path, seal(code) + code);
  } catch (const Error& error) {
    log::notice(error.about("the shaders will be compiled again next time").what());
  }
}

}  // namespace candor::gpu
