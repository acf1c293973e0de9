#pragma once

#include <functional>
#include <string>

// Runs a HIP kernel on the processor, a thread at a time, with waves as a Radeon has them. It aborts on a kernel whose
// lanes do not reach a wave's operation together.
namespace standin {

// The bytes of a shared library, or nothing and a log.
std::string compile_for_processor(const std::string& clang, const std::string& source, std::string& log);

class EmulatedKernel {
 public:
  explicit EmulatedKernel(const std::string& library);

  // A workgroup has `count` threads. Copies the parameters, so that the launch can run later.
  std::function<void()> launch(unsigned width, unsigned height, unsigned count, unsigned wave_size,
                               void** parameters) const;

 private:
  void* library_;
};

}  // namespace standin
