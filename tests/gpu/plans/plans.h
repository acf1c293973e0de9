#pragma once

#include <functional>
#include <string>

#include "gpu/lowering.h"

// Parts of real models as plans whose tensors have shapes but no bytes, and the ways to lower them.
namespace candor::gpu {

Plan projection(WeightType type, std::uint32_t columns, std::uint32_t rows, bool gated);
// A lookup, two matrices side by side, and the same two as gate and up.
Plan projections(WeightType first, WeightType second, std::uint32_t columns);
Plan attention(std::uint32_t group, std::uint32_t head_width, CacheType type = CacheType::f16);
Plan experts(WeightType type, std::uint32_t count, std::uint32_t chosen, std::uint32_t width, Activation activation);
Plan adapter(WeightType type, std::uint32_t width);  // With the next layer's first norm.
Plan delta_net(std::uint32_t head_width);
Plan ranking(std::uint32_t vocabulary);

// Between them they use every kernel.
std::vector<Plan> common_plans();
// Every weight type, and more shapes.
std::vector<Plan> other_plans();

// For steps of up to 512 rows, and 8,192 tokens.
StageLayout lay_out(const Plan& plan);

// Calls `lower` with the choices that Candor makes untuned, whose departure is empty. Then again for each other
// candidate of each problem that it met, and all that once more for each rung that verification may take away.
void for_each_choice(const ShaderLimits& limits,
                     const std::function<void(Choices&, const std::string& departure)>& lower);

// With every choice, or untuned.
std::set<Specialization> specializations_of(const Plan& plan, const ShaderLimits& limits, bool every_choice);

// "matvec.subgroup(12 12 3584)"
std::string name_of(const Specialization& specialization);

}  // namespace candor::gpu
