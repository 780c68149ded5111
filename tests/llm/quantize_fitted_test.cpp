#include "llm/format/quantize_fitted.h"

#include <cmath>

#include "tiny_model.h"

namespace ganglion::llm {
namespace {

using test::must;
using Floats = std::vector<float>;

// Roughly normal, with a deviation of `size`.
Floats bell_curve(size_t count, double size, Random& random) {
  Floats values(count);
  for (float& value : values)
    value = static_cast<float>(2 * size * (random.unit() + random.unit() + random.unit() - 1.5));
  return values;
}

Floats round_trip(TensorType type, const Floats& values, const Floats& importance = {}) {
  std::vector<uint8_t> bytes(byte_size(type, values.size()), 0xff);
  must(quantize_fitted(type, values, importance, bytes.data()));
  return Tensor{type, 1, values.size(), bytes}.to_floats();
}

// As a share of the values' own size.
double error_of(const Floats& rounded, const Floats& values, const Floats& weights = {}) {
  double error = 0;
  double total = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const double weight = weights.empty() ? 1 : weights[i];
    error += weight * std::pow(rounded[i] - values[i], 2);
    total += weight * std::pow(values[i], 2);
  }
  return std::sqrt(error / total);
}

// Each type, and the error that its bits allow.
class Fitted : public ::testing::TestWithParam<std::pair<TensorType, double>> {
 protected:
  TensorType type = GetParam().first;
  double allowed = GetParam().second;
  Random random{7};
};

TEST_P(Fitted, LosesNoMoreThanItsBitsAllow) {
  for (const double size : {0.005, 1.0, 2e4}) {
    const Floats values = bell_curve(4096, size, random);
    EXPECT_LT(error_of(round_trip(type, values, Floats(4096, 1)), values), allowed) << size;
  }
}

TEST_P(Fitted, ImportanceMovesTheErrorToWhereItMattersLess) {
  const Floats values = bell_curve(8192, 0.1, random);
  Floats importance(values.size(), 1);
  for (float& weight : importance) weight = random.chance(0.1) ? 100 : 1;
  EXPECT_LT(error_of(round_trip(type, values, importance), values, importance),
            0.8 * error_of(round_trip(type, values, Floats(8192, 1)), values, importance));
}

TEST_P(Fitted, SurvivesDegenerateBlocks) {
  for (int round = 0; round < 300; ++round) {
    const float size = random.pick({0.0F, 1e-38F, 1e-9F, 0.01F, 1.0F, 65504.0F});
    const float shift = random.pick({-1.0F, 0.0F, 1.0F});
    const double spread = random.pick({0.0, 0.02, 1.0});
    const float most = random.pick({0.0F, 1e-44F, 1.0F, 3e38F});
    Floats values(256);
    Floats importance(256);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] =
          size * (random.chance(spread) ? static_cast<float>(2 * random.unit() - 1) : shift);
      importance[i] = random.chance(0.1) ? most : 0;
    }
    const Floats rounded = round_trip(type, values, importance);
    // Even a value of no importance stays within a fifth of the range.
    for (size_t i = 0; i < values.size(); ++i)
      ASSERT_LE(std::abs(rounded[i] - values[i]), 0.4 * size + 1e-6) << round << " " << i;
  }
  EXPECT_TRUE(test::fails_with(quantize_fitted(type, Floats(256, NAN), Floats(256, 1), nullptr),
                               "cannot hold"));
}

INSTANTIATE_TEST_SUITE_P(
    Types, Fitted,
    ::testing::Values(std::pair{TensorType::kQ4_0, 0.08}, std::pair{TensorType::kQ5_0, 0.04},
                      std::pair{TensorType::kQ4_K, 0.072}, std::pair{TensorType::kQ6_K, 0.017}),
    [](const auto& each) { return std::string(llm::info(each.param.first).name); });

}  // namespace
}  // namespace ganglion::llm
