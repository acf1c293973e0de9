#pragma once

#include <deque>
#include <random>
#include <vector>

#include "plan/plan.h"

namespace candor::verify {

// A plan of random weights that has every op and every weight type, for checking a GPU without a model.
class Specimen {
 public:
  Specimen();
  Specimen(const Specimen&) = delete;
  Specimen& operator=(const Specimen&) = delete;

  const Plan& plan() const { return plan_; }

 private:
  void add(const std::string& name, WeightType type, const std::vector<std::uint64_t>& shape);

  std::mt19937 random_;
  std::deque<std::vector<std::byte>> bytes_;
  std::vector<Tensor> tensors_;
  Plan plan_;
};

}  // namespace candor::verify
