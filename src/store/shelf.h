#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "base/function_ref.h"
#include "store/catalog.h"
#include "store/observer.h"

namespace candor::store {

// The sole right to change what is stored from one source.
//
// One rule keeps it tidy, whenever a process dies: a record names what a model needs before any of that is written,
// and a sweep deletes whatever Candor wrote that no record names.
class Shelf {
 public:
  Shelf(std::filesystem::path path, std::string_view name, const Observer& observer);
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;
  ~Shelf();  // Sweeps.

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path receipts() const { return path_ / "downloads"; }

  // Notes `entry` as unfinished, calls `bring_in`, and stores it in place of the one with its tag. If `bring_in`
  // throws, the old one stays, and so does the note if `has_progress` says that there is something to resume.
  void add(Entry& entry, FunctionRef<void()> bring_in, FunctionRef<bool()> has_progress) const;

  // Removes the model, finished or not, and returns the bytes freed.
  std::uint64_t remove(Entry entry) const;

 private:
  std::uint64_t sweep() const;

  std::filesystem::path path_;
  const Observer& observer_;
  FileLock lock_;
};

}  // namespace candor::store
