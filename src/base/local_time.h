#pragma once

#include <ctime>

namespace candor {

// In this machine's time zone. Any thread may call it.
inline std::tm local_time(std::time_t time) {
  std::tm parts{};
#ifdef _WIN32
  localtime_s(&parts, &time);
#else
  localtime_r(&time, &parts);
#endif
  return parts;
}

}  // namespace candor
