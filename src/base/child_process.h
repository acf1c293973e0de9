#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/platform.h"

namespace candor {

// Carries whole messages both ways between two processes. Any thread may send, and one at a time may receive.
class Channel {
 public:
  // In a ChildProcess. It is an Error in any other.
  static Channel to_parent();

  explicit Channel(Handle handle) : handle_(handle) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // If the other side is gone, the message is dropped; receive() tells.
  void send(std::string_view message);
  // The other side receives the end, and can still send.
  void end_sending();
  // Whether a message, or the end, comes within that time.
  bool wait(std::chrono::milliseconds patience) const;
  // Nothing at the end.
  std::optional<std::string> receive();

 private:
  // In place of a message's size, where the system cannot close one direction alone.
  static constexpr std::uint64_t end_mark = ~std::uint64_t{0};

  void write(std::string_view bytes) const;
  bool read(char* data, std::size_t size) const;
  bool has_bytes(std::chrono::milliseconds patience) const;

  Handle handle_;
  std::mutex sending_;
  std::atomic<bool> has_ended_ = false;
};

// Another run of this very program, which shares standard error but does not get the terminal's Ctrl-C.
class ChildProcess {
 public:
  explicit ChildProcess(std::vector<std::string> arguments);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  Channel& channel() { return channel_; }
  // Kills it, if it has not ended by then, and says how it ended: "exited with status 1", "was ended by signal 9".
  std::string finish(std::chrono::milliseconds patience);
  // After finish(): whether it crashed or hung, rather than left or was killed by another.
  bool has_failed() const { return has_failed_; }
  // Its memory that is not a file's; nothing if that cannot be read.
  std::optional<std::uint64_t> private_bytes() const;

 private:
  // Nothing while it runs.
  std::optional<std::string> find_ending();
  void kill() const;
  void release() const;

  Handle id_ = 0;
  Channel channel_;
  std::mutex finishing_;
  std::string ending_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace candor
