#include "llm/format/tensor_type.h"

#include "llm/format/blocks.h"

namespace ganglion::llm {

Result<TensorType> tensor_type_from_id(uint32_t id) {
  std::string supported;
  for (const TypeInfo& known : kTensorTypes) {
    if (static_cast<uint32_t>(known.type) == id) return known.type;
    supported += fmt::format("{}{}", supported.empty() ? "" : ", ", known.name);
  }
  constexpr std::array<std::pair<uint32_t, std::string_view>, 12> kOthers{{{10, "Q2_K"},
                                                                           {11, "Q3_K"},

                                                                           {16, "IQ2_XXS"},
                                                                           {17, "IQ2_XS"},
                                                                           {18, "IQ3_XXS"},
                                                                           {19, "IQ1_S"},
                                                                           {20, "IQ4_NL"},
                                                                           {21, "IQ3_S"},
                                                                           {22, "IQ2_S"},
                                                                           {23, "IQ4_XS"},
                                                                           {29, "IQ1_M"},
                                                                           {39, "MXFP4"}}};
  std::string name = std::to_string(id);
  for (const auto& other : kOthers) {
    if (other.first == id) name = other.second;
  }
  return failure(Code::kUnsupported, "type {} is not supported (only {})", name, supported);
}

void dequantize(TensorType type, const uint8_t* bytes, std::span<float> out) {
  if (!is_quantized(type)) {
    return visit_float(type, [&](auto tag) {
      for (size_t i = 0; i < out.size(); ++i) out[i] = read_float<tag()>(bytes, i);
    });
  }
  visit_quantized(type, [&](auto tag) {
    for (size_t index = 0; index < out.size() / kGroup; ++index) {
      const IntegerGroup group = read_integers<tag()>(bytes, index);
      for (size_t i = 0; i < kGroup; ++i) {
        out[index * kGroup + i] = group.scale * group.values[i] + group.offset;
      }
    }
  });
}

}  // namespace ganglion::llm
