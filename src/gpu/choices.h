#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "device/tuner.h"
#include "gpu/shaders.h"

namespace candor::gpu {

// Decides between ways of doing one job that differ only in speed: rungs, and sizes of tiles.
//
// A problem is named by all that its speed depends on and by nothing else, so that layers and models of one shape share
// a winner: "matvec q4_k 3584x18944 gated 1". Candidates are named too, so that a stored winner keeps its meaning when
// the list changes. Every candidate of a problem fits the memory that placement has reserved.
class Choices {
 public:
  Choices(const ShaderLimits& limits, std::span<const Variant> excluded, Winners winners = {});

  // Those that the device can run and that are not excluded, from best to plainest. May be empty.
  std::vector<Rung> rungs(Kernel kernel) const;

  // Excludes a variant and gives the next plainer one. If there is none, it does nothing and gives null.
  const Shader* step_down_from(const Variant& variant);

  // The index of the problem's winner, if it is among the candidates. Else 0, so the best guess comes first.
  std::size_t pick(const std::string& problem, std::vector<std::string> candidates);

  // Each problem that pick() has met, with its candidates.
  const std::map<std::string, std::vector<std::string>>& problems() const { return problems_; }
  // The same, after which they are forgotten.
  std::map<std::string, std::vector<std::string>> take_problems() { return std::exchange(problems_, {}); }
  Winners& winners() { return winners_; }

 private:
  std::vector<const Shader*> allowed_;
  Winners winners_;
  std::map<std::string, std::vector<std::string>> problems_;
};

}  // namespace candor::gpu
