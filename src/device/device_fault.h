#pragma once

#include "base/error.h"

namespace candor {

// The device was reset, or did not finish what it was given. A kernel that hangs ends so.
class DeviceFault : public Error {
 public:
  using Error::Error;
};

}  // namespace candor
