#pragma once

#include <cstdint>
#include <map>

#include "engine/arrangement.h"

// Generation reads each weight once for every token, so memory bandwidth is its limit.
namespace candor {

// The weights and cache entries that these ops read to generate one token of a sequence that holds `depth`.
std::uint64_t bytes_read_per_token(const Plan& plan, std::size_t first_op, std::size_t end_op, std::uint32_t depth);

// Bytes per second. A device is measured when it is first asked about; one that cannot be measured is unknown.
class Bandwidths {
 public:
  void assume(const Device& device, std::optional<double> bytes_per_second) { known_[&device] = bytes_per_second; }
  std::optional<double> of(Device& device);

 private:
  std::map<const Device*, std::optional<double>> known_;
};

std::optional<double> tokens_per_second(const Plan& plan, const Stages& stages, std::uint32_t depth,
                                        Bandwidths& bandwidths);

}  // namespace candor
