#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <random>
#include <vector>

#include "quant/decode.h"
#include "quant/encode.h"
#include "quant/half.h"
#include "support/expect_error.h"
#include "support/random_model.h"

namespace candor {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

using enum WeightType;
const std::map<WeightType, int> precision_bits = {{f32, 30}, {f16, 11}, {bf16, 8}, {q8_0, 8}, {q6_k, 6}, {q5_0, 5},
                                                  {q5_1, 5}, {q5_k, 5}, {q4_0, 4}, {q4_1, 4}, {q4_k, 4}};

std::vector<WeightTraits> writable_types() {
  std::vector<WeightTraits> types;
  for (const WeightTraits& type : weight_types()) {
    if (precision_bits.contains(type.type)) types.push_back(type);
  }
  return types;
}

// Through bytes at an odd address, which the sanitizers watch.
std::vector<float> round_trip(WeightType type, std::vector<float> weights) {
  std::vector<std::byte> storage(1 + encoded_bytes(type, weights.size()));
  const std::span<std::byte> encoded = std::span(storage).subspan(1);
  encode(type, weights, encoded);
  decode(type, encoded, weights);
  return weights;
}

// Checks every finite value and every boundary between two of them.
void expect_rounding_to_nearest_even(float (*widen)(std::uint16_t), std::uint16_t (*narrow)(float), unsigned largest) {
  for (unsigned bits = 0; bits < largest; ++bits) {
    const float value = widen(bits);
    const float middle = value + (widen(bits + 1) - value) / 2;
    ASSERT_EQ(narrow(value), bits);
    ASSERT_EQ(narrow(-value), bits | 0x8000);
    ASSERT_EQ(narrow(std::nextafter(middle, 0.0F)), bits);
    ASSERT_EQ(narrow(middle), bits + bits % 2);
    ASSERT_EQ(narrow(std::nextafter(middle, infinity)), bits + 1);
  }
  EXPECT_EQ(widen(narrow(-infinity)), -infinity);
  EXPECT_EQ(widen(narrow(std::numeric_limits<float>::max())), infinity);
  EXPECT_TRUE(std::isnan(widen(narrow(std::numeric_limits<float>::signaling_NaN()))));
}

TEST(Half, F16RoundsToNearestEven) { expect_rounding_to_nearest_even(from_f16, to_f16, 0x7bff); }
TEST(Half, Bf16RoundsToNearestEven) { expect_rounding_to_nearest_even(from_bf16, to_bf16, 0x7f7f); }

// Half a step of the type's grid, as a share of a block's largest weight, plus a margin for rounded scales.
double allowed_error(WeightType type) { return std::ldexp(1.1, -precision_bits.at(type)); }

TEST(Encode, ErrorIsWithinHalfAStepAtEveryScale) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  for (const WeightTraits& type : writable_types()) {
    for (int trial = 0; trial < 200; ++trial) {
      // Offsets make some blocks all of one sign, and the last spread makes them constant.
      const float scale = std::ldexp(1.0F, static_cast<int>(random() % 20) - 8);
      const float offset = trial % 2 == 0 ? 0 : 4 * normal(random);
      const float spread = trial % 10 == 9 ? 0 : 1;
      std::vector<float> weights(256);
      float peak = 0;
      for (float& weight : weights) {
        weight = scale * (offset + spread * normal(random));
        peak = std::max(peak, std::fabs(weight));
      }
      const std::vector<float> decoded = round_trip(type.type, weights);
      double squares = 0;
      for (std::size_t i = 0; i < weights.size(); ++i) squares += std::pow(decoded[i] - weights[i], 2);
      ASSERT_LE(std::sqrt(squares / 256), peak * allowed_error(type.type)) << type.name << ", trial " << trial;
    }
  }
}

TEST(Encode, ZeroStaysZeroAndTinyWeightsStayTiny) {
  for (const WeightTraits& type : writable_types()) {
    EXPECT_EQ(round_trip(type.type, std::vector<float>(256)), std::vector<float>(256)) << type.name;
    for (const float size : {1e-44F, 1e-38F, 1e-20F, 1e-9F}) {
      for (const float weight : round_trip(type.type, test::RandomTensors().gaussian(256, 0, size))) {
        ASSERT_LE(std::fabs(weight), 20 * size) << type.name;
      }
    }
  }
}

TEST(Encode, AHugeWeightIsKeptOrRefused) {
  for (const WeightTraits& type : writable_types()) {
    for (int exponent = 10; exponent < 127; ++exponent) {
      for (const float mantissa : {1.0F, -1.0F, 1.7F, -1.999F}) {
        std::vector<float> weights(256);
        weights[37] = std::ldexp(mantissa, exponent);
        if (test::fails_with([&] { round_trip(type.type, weights); }, "too large for")) {
          ASSERT_GT(std::fabs(weights[37]), 65504) << type.name;
        } else {
          ASSERT_LT(test::relative_error(round_trip(type.type, weights), weights), 0.07) << type.name << weights[37];
        }
      }
    }
  }
}

TEST(Encode, RefusesWhatIsNotFinite) {
  for (const WeightTraits& type : writable_types()) {
    EXPECT_ERROR(round_trip(type.type, std::vector<float>(256, -infinity)), "infinite");
    EXPECT_ERROR(round_trip(type.type, std::vector<float>(256, std::nanf(""))), "not a number");
  }
}

TEST(Encode, RefusesTheTypesThatAreOnlyRead) {
  for (const WeightTraits& type : weight_types()) {
    if (precision_bits.contains(type.type)) continue;
    EXPECT_ERROR(round_trip(type.type, std::vector<float>(256)), "cannot write");
  }
}

// The back ends' tests count on this.
TEST(RandomBlocks, AreCentredAndOfTheSizeAskedFor) {
  for (const WeightTraits& type : weight_types()) {
    test::RandomTensors random;
    random.add_matrix("matrix", type.type, 64, 1024);
    std::vector<float> weights(std::size_t{64} * 1024);
    decode(type.type, random.tensors()[0].data, weights);
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    const double squares = std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
    EXPECT_NEAR(sum / 64 / 32, 0, 0.1) << type.name;
    EXPECT_NEAR(std::sqrt(squares / 64), 1, 0.25) << type.name;
  }
}

}  // namespace
}  // namespace candor
