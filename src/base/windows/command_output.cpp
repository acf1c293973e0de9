#include "base/command_output.h"

#include "base/windows/spawn.h"

namespace candor {

CommandOutput command_output(const std::vector<std::string>& words, std::chrono::milliseconds patience,
                             std::uint64_t limit_bytes) {
  using Clock = std::chrono::steady_clock;
  HANDLE read_end = nullptr;
  HANDLE write_end = nullptr;
  if (!CreatePipe(&read_end, &write_end, nullptr, 1 << 20)) return {};
  const windows::Owned pipe(read_end);
  std::error_code ignored;
  const windows::Owned child = windows::spawn(words, nullptr, windows::Owned(write_end).get(), nullptr, ignored);
  if (!child) return {};

  CommandOutput output;
  for (const auto deadline = Clock::now() + patience; Clock::now() < deadline && output.text.size() < limit_bytes;) {
    DWORD ready = 0;
    const bool is_open = PeekNamedPipe(pipe.get(), nullptr, 0, nullptr, &ready, nullptr);
    if (ready > 0) {
      std::string part(ready, '\0');
      ReadFile(pipe.get(), part.data(), ready, &ready, nullptr);
      output.text.append(part, 0, ready);
    } else if (DWORD status = 1; WaitForSingleObject(child.get(), 5) != WAIT_TIMEOUT && !is_open) {
      output.whole = GetExitCodeProcess(child.get(), &status) && status == 0;
      return output;
    }
  }
  TerminateProcess(child.get(), 1);
  return output;
}

}  // namespace candor
