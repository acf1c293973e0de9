#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace candor::cli {

// Progress on standard error: a bar that redraws itself on a terminal, a line every few seconds elsewhere, and nothing
// under --log-disable.
class Progress {
 public:
  enum class Unit { bytes, count };

  explicit Progress(Unit unit = Unit::bytes) : unit_(unit) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { end_line(); }

  // Cheap enough to call for every block. A new `task`, such as "downloading model.gguf", starts a new line; a `total`
  // of 0 is unknown.
  void update(std::string_view task, std::uint64_t done, std::uint64_t total);

  // Lets a message follow on a line of its own. The next update draws the bar again.
  void end_line();

 private:
  using Clock = std::chrono::steady_clock;

  std::string figures(std::uint64_t done, std::uint64_t total) const;

  Unit unit_;
  std::string task_;
  std::uint64_t first_done_ = 0;  // A resumed download does not start from nothing.
  std::uint64_t shown_done_ = 0;
  Clock::time_point started_;
  Clock::time_point shown_;
  bool line_open_ = false;
};

}  // namespace candor::cli
