#include "llm/format/quantize.h"

#include "llm/format/blocks.h"
#include "tiny_model.h"

namespace ganglion::llm {
namespace {

using test::fails_with;
using test::must;

TEST(Quantize, StaysWithinAStepOfEachWeight) {
  Random random(3);
  std::vector<float> values(256);
  for (float& value : values) value = static_cast<float>(2 * random.unit() - 1);
  std::fill_n(values.begin(), kGroup, 0.0F);
  for (const auto& [type, step] : std::map<TensorType, double>{{TensorType::kF32, 0},
                                                               {TensorType::kF16, 0x1p-12},
                                                               {TensorType::kBF16, 0x1p-9},
                                                               {TensorType::kQ8_0, 0.004},
                                                               {TensorType::kQ5_0, 1.0 / 16},
                                                               {TensorType::kQ4_0, 1.0 / 8}}) {
    std::vector<uint8_t> bytes(byte_size(type, values.size()));
    must(quantize(type, values, bytes.data()));
    EXPECT_LE(largest_difference(Tensor{type, 1, 256, bytes}.to_floats(), values), step)
        << info(type).name;
    EXPECT_TRUE(
        fails_with(quantize(type, std::vector<float>(kGroup, NAN), bytes.data()), "cannot hold"));
  }
  EXPECT_TRUE(fails_with(quantize(TensorType::kQ4_K, values, nullptr), "Q4_K"));
}

}  // namespace
}  // namespace ganglion::llm
