#pragma once

#include <memory>

#include "device/device.h"

namespace candor::reference {

std::unique_ptr<Stage> make_stage(const Plan& plan, const StageLayout& layout);

}  // namespace candor::reference
