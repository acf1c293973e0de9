#pragma once

#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "engine/devices.h"
#include "system/root.h"

// What the system knows of a GPU in use, and its driver does not tell.
namespace candor {

// The device, its driver and firmware, the kernel and this build: all that the verdict on a GPU depends on.
std::string gpu_setting(const DeviceInfo& device, const system::Root& root = {});

// Drivers move a model to system memory when another program wants the VRAM, or on resuming, and report nothing. The
// results stay right and come several times slower.
class ResidencyWatch {
 public:
  using Clock = std::chrono::steady_clock;

  explicit ResidencyWatch(std::span<const DeviceShare> shares, system::Root root = {});

  // Gives a notice when part of the model leaves a card, and when it is back. Reads at most once a second.
  void look(Clock::time_point now = Clock::now());

 private:
  struct Card {
    std::string name, pci_address;
    bool evicted = false;
  };

  system::Root root_;
  std::vector<Card> cards_;
  Clock::time_point next_look_;
};

}  // namespace candor
