#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "base/function_ref.h"
#include "base/probe.h"

namespace candor::system {

struct Reading {
  std::optional<std::string> text;  // Without the space around it.
  std::error_code error;            // Why there is none.
};

// The one way to /sys, /proc and /dev: those of this machine, or of a folder that stands for one. Paths are spelled as
// on the machine, from "/". A failure to read is never thrown.
class Root {
 public:
  Root() = default;
  explicit Root(std::filesystem::path folder);

  bool is_this_machine() const { return folder_ == "/"; }

  Reading read(const std::string& path) const;
  // Decimal, or hexadecimal after "0x".
  std::optional<std::uint64_t> number(const std::string& path) const;
  // For a file that says more than a snapshot may keep: only what `excerpt` makes of it is returned and saved. If that
  // is empty, nothing is saved.
  Reading read_excerpt(const std::string& path, FunctionRef<std::string(std::string_view)> excerpt) const;
  // The names in a folder, with "card2" before "card10".
  std::vector<std::string> list(const std::string& path, std::error_code& error) const;
  std::vector<std::string> list(const std::string& path) const;
  bool exists(const std::string& path) const;
  // The last part of a link's target.
  std::optional<std::string> link_name(const std::string& path) const;
  // The whole of it. A snapshot never keeps this, as it may name anyone's file.
  std::optional<std::string> link_target(const std::string& path) const;
  OpenAttempt try_device(const std::string& path) const;

  // From now on, this and its copies keep what they read.
  void start_snapshot();
  // Adds what did not come from a file, or a failure to get it.
  void keep(const std::string& path, const Reading& reading) const;
  // Writes a folder that reads as this root did. It must be new or empty.
  void save_snapshot(const std::filesystem::path& folder) const;

 private:
  struct Snapshot;

  std::filesystem::path locate(const std::string& path) const;
  Reading read_unkept(const std::string& path) const;

  std::filesystem::path folder_ = "/";
  std::map<std::string, OpenAttempt> saved_failures_;
  std::shared_ptr<Snapshot> snapshot_;
};

// For a folder that the user named. Throws if it is none.
Root open_sysroot(const std::filesystem::path& folder);

}  // namespace candor::system
