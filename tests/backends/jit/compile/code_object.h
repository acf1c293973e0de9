#pragma once

#include <map>
#include <string>

namespace candor::test {

// What hiprtc has made of one kernel, as AMD's code object manager reads it.
struct CodeObject {
  CodeObject(const std::string& code, const std::string& chip);

  // Of those whose names start so.
  unsigned count(const std::string& prefix) const;

  unsigned scratch_bytes, vector_registers;
  std::map<std::string, unsigned> instructions;
};

}  // namespace candor::test
