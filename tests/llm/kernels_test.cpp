#include <numeric>

#include "llm/format/blocks.h"
#include "llm/format/quantize.h"
#include "llm/kernels/kernel_set.h"
#include "tiny_model.h"

namespace ganglion::llm {
namespace {

using test::fails_with;
using test::must;

std::vector<float> random_floats(size_t count, double size, Random& random) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(size * (2 * random.unit() - 1));
  return values;
}

// 1 + tile * values, with a row of results for each token.
std::vector<float> multiply(const KernelSet& kernels, const Tensor& tensor,
                            std::span<const float> values) {
  const auto allocate = [](size_t bytes) {
    return must(PageBuffer::allocate(bytes, PageBuffer::Pages::kSmall));
  };
  const PageBuffer tile = allocate(kernels.tile_bytes(tensor.type, tensor.columns));
  kernels.pack(tensor.type, rows_of_tile(tensor, 0), tensor.columns, tile.data());
  const size_t tokens = values.size() / tensor.columns;
  const PageBuffer codes = allocate(2 * values.size());
  std::vector<float> scales(tokens);
  std::vector<float> sums(values.size() / kGroup);
  const Input input{tokens,         tensor.columns,        values.data(),
                    tensor.columns, codes.data<int16_t>(), scales.data(),
                    sums.data()};
  for (size_t token = 0; is_quantized(tensor.type) && token < tokens; ++token)
    kernels.quantize(input, token);
  std::vector<float> out(tokens * kTileRows, 1);
  kernels.multiply(tensor.type, tile.data(), input, {out.data(), kTileRows, true});
  return out;
}

std::vector<float> exact_product(const Tensor& tensor, std::span<const float> values) {
  const std::vector<float> weights = tensor.to_floats();
  std::vector<float> exact(values.size() / tensor.columns * kTileRows);
  for (size_t i = 0; i < exact.size(); ++i) {
    const float* row = &weights[i % kTileRows * tensor.columns];
    exact[i] = static_cast<float>(std::inner_product(row, row + tensor.columns,
                                                     &values[i / kTileRows * tensor.columns], 1.0));
  }
  return exact;
}

// Ends in half a block, half a panel or, for floats, an odd column.
size_t awkward_columns(TensorType type) {
  return info(type).block_values *
         (is_quantized(type) ? (info(type).block_values > kGroup ? 3 : 19) : 77);
}

TEST(Kernels, EveryTypeMatchesExactArithmetic) {
  Random random(1);
  for (const TypeInfo& type : kTensorTypes) {
    const size_t columns = awkward_columns(type.type);
    const auto bytes = random_weights(type.type, kTileRows * columns, 1, random);
    const Tensor tensor{type.type, kTileRows, columns, bytes};
    const std::vector<float> rounded = random_floats(11 * columns, 1, random);
    // Rounding these to 8 bits loses nothing, so any error is the kernel's.
    std::vector<float> whole(11 * columns);
    for (size_t i = 0; i < whole.size(); ++i) {
      const size_t group = i / kGroup;
      const int code =
          i % kGroup == group % kGroup ? 127 : static_cast<int>(random.below(255)) - 127;
      whole[i] = static_cast<float>(code) / (group % 2 == 0 ? 127.0F : -300.0F);
    }
    for (const KernelSet* kernels : available_kernels()) {
      SCOPED_TRACE(fmt::format("{} {}", kernels->name, type.name));
      EXPECT_LT(largest_difference(multiply(*kernels, tensor, whole), exact_product(tensor, whole)),
                2e-3);
      EXPECT_LT(
          largest_difference(multiply(*kernels, tensor, rounded), exact_product(tensor, rounded)),
          0.15);
    }
  }
}

TEST(Kernels, EveryBatchSizeRoundsAlike) {
  Random random(4);
  for (const TypeInfo& type : kTensorTypes) {
    const size_t columns = awkward_columns(type.type);
    const auto bytes = random_weights(type.type, kTileRows * columns, 1, random);
    const Tensor tensor{type.type, kTileRows, columns, bytes};
    const std::vector<float> values = random_floats(kMaxInputTokens * columns, 1, random);
    for (const KernelSet* kernels : available_kernels()) {
      const std::vector<float> all = multiply(*kernels, tensor, values);
      for (size_t tokens = 1; tokens <= 18; ++tokens) {
        const auto last = multiply(*kernels, tensor, std::span(values).last(tokens * columns));
        EXPECT_EQ(last, std::vector(all.end() - last.size(), all.end()))
            << kernels->name << " " << type.name << " " << tokens;
      }
    }
  }
}

TEST(Kernels, AnActivationThatIsNotFiniteReachesTheOutput) {
  Random random(5);
  const auto bytes = random_weights(TensorType::kQ8_0, 64, 1, random);
  for (const float bad : {NAN, -INFINITY}) {
    std::vector<float> values = random_floats(64, 1, random);
    values[41] = bad;
    for (const KernelSet* kernels : available_kernels()) {
      EXPECT_FALSE(std::isfinite(multiply(*kernels, {TensorType::kQ8_0, 1, 64, bytes}, values)[0]))
          << kernels->name;
    }
  }
}

TEST(Kernels, TheLargestProductsDoNotOverflow) {
  std::vector<uint8_t> block(210);     // Every code is -32.
  std::fill_n(&block[192], 16, 0x80);  // Every factor is -128.
  store(&block[208], float_to_half(1));
  for (const KernelSet* kernels : available_kernels()) {
    const auto out =
        multiply(*kernels, {TensorType::kQ6_K, 1, 256, block}, std::vector<float>(256, 1));
    EXPECT_NEAR(out[0], 1 + 256 * 4096, 1) << kernels->name;
    EXPECT_EQ(multiply(*kernels, {TensorType::kQ6_K, 1, 256, block}, std::vector<float>(256))[0],
              1);
  }
}

TEST(Kernels, ElementWiseKernelsMatchTheReference) {
  Random random(2);
  const std::vector<float> x = random_floats(48, 8, random);
  const std::vector<float> y = random_floats(48, 1, random);
  const auto results = [&](const KernelSet& kernels) {
    std::vector<float> out(48);
    kernels.rms_norm(x.data(), y.data(), 0.1F, 48, out.data());
    for (int copy = 0; copy < 2; ++copy) out.insert(out.end(), x.begin(), x.end());
    out[48] = -500;
    kernels.swiglu(&out[48], y.data(), 48);
    kernels.softmax(&out[96], 37, 0.5F);
    EXPECT_NEAR(std::accumulate(out.begin() + 96, out.end(), 0.0), 1, 1e-5);
    return out;
  };
  for (const KernelSet* kernels : available_kernels()) {
    EXPECT_LT(largest_difference(results(*kernels), results(reference_kernels())), 1e-5);
  }
}

TEST(Half, EveryKernelSetRoundsToNearestEvenAndClamps) {
  // Each finite half, and the tie between it and the next.
  std::vector<float> values;
  std::vector<uint16_t> expected;
  for (uint16_t half = 0; half < 0x7bff; ++half) {
    values.insert(values.end(),
                  {-half_to_float(half), (half_to_float(half) + half_to_float(half + 1)) / 2});
    expected.insert(expected.end(),
                    {static_cast<uint16_t>(half | 0x8000), static_cast<uint16_t>(half + half % 2)});
  }
  values.insert(values.end(), {1e9F, -INFINITY});
  expected.insert(expected.end(), {0x7bff, 0xfbff});
  for (const KernelSet* kernels : available_kernels()) {
    std::vector<uint16_t> halves(values.size());
    kernels->to_half(values.data(), values.size(), halves.data());
    EXPECT_TRUE(halves == expected) << kernels->name;
  }
  EXPECT_EQ(half_to_float(0x3c00), 1);
  EXPECT_EQ(half_to_float(1), 0x1p-24F);
}

TEST(Quantize, StaysWithinAStepOfEachWeight) {
  Random random(3);
  std::vector<float> values = random_floats(256, 1, random);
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
