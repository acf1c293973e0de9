#include "base/child_process.h"

#include <thread>

namespace candor {

using namespace std::chrono_literals;

void Channel::send(std::string_view message) {
  const std::uint64_t size = message.size();
  std::string frame(reinterpret_cast<const char*>(&size), sizeof size);
  frame += message;
  const std::lock_guard lock(sending_);
  write(frame);
}

bool Channel::wait(std::chrono::milliseconds patience) const { return has_ended_ || has_bytes(patience); }

std::optional<std::string> Channel::receive() {
  std::uint64_t size = 0;
  has_ended_ = has_ended_ || !read(reinterpret_cast<char*>(&size), sizeof size) || size == end_mark;
  if (has_ended_) return std::nullopt;
  std::string message(size, '\0');
  if (!read(message.data(), size)) return std::nullopt;
  return message;
}

ChildProcess::~ChildProcess() {
  channel_.end_sending();
  finish(5s);
  release();
}

std::string ChildProcess::finish(std::chrono::milliseconds patience) {
  using Clock = std::chrono::steady_clock;
  const std::lock_guard lock(finishing_);
  if (!ending_.empty()) return ending_;
  const Clock::time_point deadline = Clock::now() + patience;
  while (true) {
    if (const std::optional<std::string> ending = find_ending()) return ending_ = *ending;
    if (Clock::now() >= deadline) {
      kill();
      has_failed_ = true;
    }
    // One that is stuck in a GPU's kernel driver cannot even be killed.
    if (Clock::now() >= deadline + 10s) return ending_ = "hangs, and cannot be killed";
    std::this_thread::sleep_for(2ms);
  }
}

}  // namespace candor
