#pragma once

#include <map>

#include "engine/refusal.h"
#include "store/preview.h"

namespace candor::cli {

// What `candor fit MODEL` finds out.
struct FitReport {
  FitReport(const store::Preview& model, const EngineSettings& settings, const DeviceChoice& choice,
            Bandwidths& bandwidths);

  void print_table() const;
  void print_json() const;

 private:
  // Another file of the repository, taken to differ only in the size of its weights.
  struct Estimate {
    store::OfferedModel model;
    std::optional<bool> fits;
    std::optional<double> tokens_per_second;
  };

  void estimate_offered(const store::Preview& model, const EngineSettings& settings, const DeviceChoice& choice);

  std::string name_;
  ModelOptions options_;
  LoadPlan plan_;
  std::vector<std::optional<double>> bandwidths_;  // For each of the plan's uses.
  std::map<CacheType, std::optional<std::uint32_t>> largest_contexts_;
  std::optional<double> empty_speed_, full_speed_;
  std::vector<WayOut> ways_out_;
  std::uint32_t estimated_context_ = 0;
  std::vector<Estimate> estimates_;
};

// "41", "3.2" or "unknown".
std::string format_speed(std::optional<double> tokens_per_second);

}  // namespace candor::cli
