#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// The machine as the page shows it.
namespace candor::server {

struct SurveyedDevice {
  std::string id, identity, name, driver, kind;
  bool is_gpu = false;
  std::optional<std::uint64_t> total_bytes;
  std::optional<std::uint64_t> others_bytes;  // What is neither free nor held by this server's models.
  bool has_passed = false;                    // A check of some model, under this driver and build.
  std::vector<std::string> rejections;        // Kernels that it does without, and why.
};

// As doctor::Finding.
struct SurveyedFinding {
  std::string id, severity, evidence, fix;
};

struct Survey {
  std::vector<SurveyedDevice> devices;
  std::vector<SurveyedFinding> findings;
};

}  // namespace candor::server
