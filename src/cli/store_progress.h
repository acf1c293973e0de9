#pragma once

#include "base/function_ref.h"
#include "store/observer.h"

namespace candor::cli {

// Runs `work` with an observer that shows its progress and lets Ctrl-C stop it cleanly.
void with_store_progress(FunctionRef<void(const store::Observer&)> work);

}  // namespace candor::cli
