#pragma once

#include <span>

#include "cli/bench_report.h"
#include "tuning/ranges.h"

// What `--device all` does: one card, measured through each API that has it.
namespace candor::cli {

bool names_all_devices(const LoadChoice& choice);

// For each card, in the order in which a load would choose them, its devices. Software GPUs count as one card, and only
// if there is no real one.
std::vector<std::vector<DeviceInfo>> cards_by_api();

class BackendRace {
 public:
  static constexpr std::uint32_t least_rounds = 3;

  // Each round loads the model afresh through each API, and another goes first.
  BackendRace(const store::LocalModel& model, const ModelFile& file, const LoadChoice& choice,
              std::vector<DeviceInfo> devices, std::span<const BenchTest> tests, std::uint32_t rounds);

  // The one that clearly wins a test of speed, if no other does.
  const DeviceInfo* fastest() const;
  bool any_ran() const { return !devices_.empty(); }

  std::string table() const;
  Json json() const;

 private:
  struct Measure {
    std::string name;
    std::vector<std::optional<tuning::Range>> ranges;  // One for each device.
    std::optional<std::size_t> winner;
  };

  std::string model_name_;
  std::uint32_t rounds_;
  std::vector<DeviceInfo> devices_;                            // Those that ran.
  std::vector<std::pair<std::string, std::string>> failures_;  // The others' ids, and why.
  std::vector<Measure> measures_;                              // The tests, and then the largest context.
};

}  // namespace candor::cli
