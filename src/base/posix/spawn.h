#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace candor::posix {

enum class Role {
  worker,   // The descriptor is its standard input. It shares the other two streams, and has a session of its own.
  command,  // The descriptor is its standard output, and the other two lead nowhere.
};

// `program` is sought on the PATH, and `words` start with its name. It inherits no other descriptor. Returns 0 or an
// error number.
int spawn(const std::string& program, std::vector<std::string> words, Role role, int descriptor, pid_t& child);

}  // namespace candor::posix
