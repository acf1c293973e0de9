#pragma once

namespace candor::cli {

// The table of `candor devices`, which --version and --list-devices print too.
void print_devices();

}  // namespace candor::cli
