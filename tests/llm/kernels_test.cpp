// Uses nothing of the engine but the kernels, so that `make test-arm` has little to compile.

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "base/environment.h"
#include "base/random.h"
#include "llm/format/blocks.h"
#include "llm/format/gguf.h"
#include "llm/format/random_blocks.h"
#include "llm/kernels/kernel_set.h"

namespace ganglion::llm {
namespace {

struct alignas(64) CacheLine {
  std::array<uint8_t, 64> bytes;
};

// The largest difference, or NaN if there is one.
float distance(const std::vector<float>& a, const std::vector<float>& b) {
  float largest = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const float difference = std::abs(a[i] - b.at(i));
    if (difference > largest || std::isnan(difference)) largest = difference;
  }
  return largest;
}

std::vector<uint8_t> random_blocks(TensorType type, size_t count, Random& random) {
  std::vector<uint8_t> bytes(byte_size(type, count));
  fill_random_blocks(type, 1, random, bytes);
  return bytes;
}

std::vector<float> random_floats(size_t count, double size, Random& random) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(size * (2 * random.unit() - 1));
  return values;
}

// 1 + tile * values, with a row of results for each token.
std::vector<float> multiply(const KernelSet& kernels, const Tensor& tensor,
                            std::span<const float> values) {
  std::vector<CacheLine> lines(
      divide_up(kernels.tile_bytes(tensor.type, tensor.columns), sizeof(CacheLine)));
  auto* tile = reinterpret_cast<uint8_t*>(lines.data());
  kernels.pack(tensor.type, rows_of_tile(tensor, 0), tensor.columns, tile);
  const size_t tokens = values.size() / tensor.columns;
  std::vector<CacheLine> codes(2 * values.size() / kGroup);
  std::vector<float> scales(tokens);
  std::vector<float> sums(values.size() / kGroup);
  const Input input{tokens,
                    tensor.columns,
                    values.data(),
                    tensor.columns,
                    reinterpret_cast<int16_t*>(codes.data()),
                    scales.data(),
                    sums.data()};
  for (size_t token = 0; is_quantized(tensor.type) && token < tokens; ++token)
    kernels.quantize(input, token);
  std::vector<float> out(tokens * kTileRows, 1);
  kernels.multiply(tensor.type, tile, input, {out.data(), kTileRows, true});
  return out;
}

std::vector<float> exact_product(const Tensor& tensor, std::span<const float> values) {
  std::vector<float> weights(tensor.rows * tensor.columns);
  dequantize(tensor.type, tensor.bytes.data(), weights);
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
    const auto bytes = random_blocks(type.type, kTileRows * columns, random);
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
      EXPECT_LT(distance(multiply(*kernels, tensor, whole), exact_product(tensor, whole)), 2e-3);
      EXPECT_LT(distance(multiply(*kernels, tensor, rounded), exact_product(tensor, rounded)),
                0.15);
    }
  }
}

TEST(Kernels, EveryBatchSizeRoundsAlike) {
  Random random(4);
  for (const TypeInfo& type : kTensorTypes) {
    const size_t columns = awkward_columns(type.type);
    const auto bytes = random_blocks(type.type, kTileRows * columns, random);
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
  const auto bytes = random_blocks(TensorType::kQ8_0, 64, random);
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
    out.insert(out.end(), x.begin(), x.end());
    out[96] = out[144] = -500;
    out[145] = 500;
    kernels.geglu(&out[96], y.data(), 48);
    kernels.soft_cap(&out[144], 48, 0.5F, 3);
    return out;
  };
  for (const KernelSet* kernels : available_kernels()) {
    EXPECT_LT(distance(results(*kernels), results(reference_kernels())), 1e-5);
  }
}

// Two pages of random keys and values.
std::vector<uint8_t> random_pages(const PageLayout& layout, Random& random) {
  if (!layout.has_bytes) return random_blocks(TensorType::kF16, layout.bytes(), random);
  std::vector<uint8_t> bytes(2 * layout.bytes());
  for (uint8_t& byte : bytes) byte = random.next();
  for (size_t half = 0; half < bytes.size(); half += layout.half()) {
    for (size_t at = layout.scale(0, 0); at < layout.half(); at += sizeof(float))
      store(&bytes[half + at], static_cast<float>(random.unit() / 127));
  }
  return bytes;
}

std::vector<float> attend(const KernelSet& kernels, const Page& first,
                          std::span<const float> values, std::span<const Visible> visible,
                          float cap) {
  std::vector<SoftmaxSum> sums(visible.size());
  std::vector<float> weighted(values.size());
  std::vector<float> scores(visible.size() * kPageTokens, NAN);
  const Queries queries{visible.size(), values.data(),   visible.data(), 0.5F, cap,
                        sums.data(),    weighted.data(), scores.data()};
  kernels.attend(first, queries);
  kernels.attend({first.layout, first.next, kPageTokens, first.next}, queries);
  for (size_t i = 0; i < weighted.size(); ++i) weighted[i] /= sums[i / first.layout.width].total;
  return weighted;
}

TEST(Kernels, AttentionMatchesTheReferenceAndRoundsAlikeInAnyCompany) {
  Random random(6);
  std::vector<Visible> visible;
  for (size_t end = 1; end <= 2 * kPageTokens; end += 7)
    visible.push_back({end - std::min<size_t>(end, 50), end});
  for (const auto& [layout, cap] :
       {std::pair(PageLayout{64, false}, 0.0F), {{32, false}, 2}, {{96, true}, 0}}) {
    const std::vector<uint8_t> bytes = random_pages(layout, random);
    const Page page{layout, bytes.data(), 0, bytes.data() + layout.bytes()};
    const std::vector<float> values = random_floats(visible.size() * layout.width, 2, random);
    const std::vector<float> expected = attend(reference_kernels(), page, values, visible, cap);
    for (const KernelSet* kernels : available_kernels()) {
      SCOPED_TRACE(fmt::format("{} {}", kernels->name, layout.width));
      const std::vector<float> all = attend(*kernels, page, values, visible, cap);
      EXPECT_LT(distance(all, expected), 1e-5);
      for (size_t rows = 1; rows <= 9; ++rows) {
        const auto some = attend(*kernels, page, std::span(values).first(rows * layout.width),
                                 std::span(visible).first(rows), cap);
        EXPECT_EQ(some, std::vector(all.begin(), all.begin() + some.size())) << rows;
      }
    }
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

TEST(Kernels, TheFastestSetIsChosenUnlessAnotherIsNamed) {
  // Set by scripts/test-arm.sh, which knows what CPU it emulates.
  if (const std::string expected = first_variable({"GANGLION_TEST_FASTEST_KERNELS"});
      !expected.empty()) {
    EXPECT_EQ(available_kernels().front()->name, expected);
  }
  const std::string before = first_variable({"GANGLION_KERNELS"});
  const auto chosen = [](const char* name) {
    setenv("GANGLION_KERNELS", name, 1);
    const auto kernels = default_kernels();
    return kernels.ok() ? std::string((*kernels)->name) : kernels.status().message();
  };
  EXPECT_EQ(chosen(""), available_kernels().front()->name);
  EXPECT_EQ(chosen("reference"), "reference");
  EXPECT_TRUE(chosen("mmx").starts_with("GANGLION_KERNELS: no kernels named mmx"));
  setenv("GANGLION_KERNELS", before.c_str(), 1);
}

}  // namespace
}  // namespace ganglion::llm
