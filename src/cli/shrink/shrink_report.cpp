#include "cli/shrink/shrink_report.h"

#include <cmath>

#include "base/text.h"
#include "models/json.h"

namespace ganglion::cli {
namespace {

using models::Json;

struct Figure {
  std::string_view key;
  std::string_view label;
  int decimals;
  std::array<double, 2> values;

  std::string text(size_t side) const {
    if (key == "bytes") return with_si_prefix(values[side], "B");
    return values[side] < 1e9 ? fmt::format("{:.{}f}", values[side], decimals)
                              : fmt::format("{:.3g}", values[side]);
  }
};

std::vector<Figure> figures_of(const ShrinkReport& report) {
  std::vector<Figure> figures;
  const auto add = [&](std::string_view key, std::string_view label, int decimals, auto before,
                       auto after) {
    figures.push_back(
        {key, label, decimals, {static_cast<double>(before), static_cast<double>(after)}});
  };
  const llm::Shape& before = report.models[0]->shape();
  const llm::Shape& after = report.models[1]->shape();
  add("bytes", "size", 0, report.models[0]->file().bytes().size(),
      report.models[1]->file().bytes().size());
  add("layers", "layers", 0, before.layers, after.layers);
  add("channels", "feed-forward channels", 0, before.ffn_width, after.ffn_width);
  add("vocabulary", "vocabulary", 0, before.vocabulary, after.vocabulary);
  if (const auto& speed = report.speed) {
    add("prefill", "prefill, tokens/s", 1, (*speed)[0].prefill, (*speed)[1].prefill);
    add("decode", "decode, tokens/s", 1, (*speed)[0].decode, (*speed)[1].decode);
  }
  if (const auto& quality = report.quality) {
    add("tokens", "tokens in the text", 0, quality->tokens[0], quality->tokens[1]);
    add("perplexity", "perplexity", 3, quality->perplexity[0], quality->perplexity[1]);
  }
  return figures;
}

std::string json_number(double value, int decimals) {
  return std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : "null";
}

}  // namespace

void ShrinkReport::print_table() const {
  constexpr std::string_view kRow = "{:<22}{:>10}{:>10}{:>8}\n";
  fmt::print(kRow, "", "before", "after", "ratio");
  for (const Figure& figure : figures_of(*this)) {
    fmt::print(kRow, figure.label, figure.text(0), figure.text(1),
               fmt::format("{:#.3g}", figure.values[1] / figure.values[0]));
  }
  if (quality && quality->likeness) {
    fmt::print("{:<22}{:>20}\n", "same top token", percent(quality->likeness->same_top_token));
    fmt::print("{:<22}{:>20.4f}\n", "KL divergence", quality->likeness->kl_divergence);
  }
  fmt::print("{}\n", paths[1]);
}

void ShrinkReport::print_json() const {
  std::array<std::string, 2> sides;
  for (size_t side = 0; side < sides.size(); ++side) {
    sides[side] = "\"path\": " + Json::quote(paths[side]);
    for (const Figure& figure : figures_of(*this)) {
      sides[side] += fmt::format(R"(, "{}": {})", figure.key,
                                 json_number(figure.values[side], figure.decimals));
    }
  }
  std::string likeness;
  if (quality && quality->likeness) {
    likeness = fmt::format(R"(, "same_top_token": {}, "kl_divergence": {})",
                           json_number(quality->likeness->same_top_token, 4),
                           json_number(quality->likeness->kl_divergence, 6));
  }
  fmt::print("{{\"before\": {{{}}}, \"after\": {{{}}}{}}}\n", sides[0], sides[1], likeness);
}

}  // namespace ganglion::cli
