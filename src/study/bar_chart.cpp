#include "study/bar_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"

namespace ganglion::study {
namespace {

constexpr double kWidth = 720;
constexpr double kMargin = 20;
constexpr double kRowHeight = 24;
constexpr double kBarHeight = 16;
constexpr double kLetterWidth = 6.8;
constexpr double kRoomForValue = 140;
// Okabe and Ito's, which colour-blind readers can tell apart.
constexpr std::array kColours{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"};
constexpr const char* kFaint = R"(fill="#59636e")";

// Cut to that many characters.
std::string xml_text(std::string_view text, size_t most) {
  std::string escaped;
  size_t characters = 0;
  for (const char c : printable(text)) {
    if ((c & 0xc0) != 0x80 && ++characters > most) return escaped + "…";
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  }
  return escaped;
}

std::string text_at(double x, double y, std::string_view text, std::string_view style = "") {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\"{}{}>{}</text>\n", x, y,
                     style.empty() ? "" : " ", style,
                     xml_text(text, std::max<size_t>(static_cast<size_t>((kWidth - x) / 5.8), 8)));
}

// 1, 2 or 5 times a power of ten, for at most six steps.
double step_for(double most) {
  const double power = std::pow(10, std::floor(std::log10(most / 6)));
  for (const double factor : {1, 2, 5}) {
    if (6 * factor * power >= most) return factor * power;
  }
  return 10 * power;
}

struct Axis {
  double left;
  double pixels;  // For a value of 1.

  double at(double value) const { return left + std::max(value, 0.0) * pixels; }
};

// On white, so that no grid line crosses it.
std::string caption(const BarChart::Bar& bar, double x, double middle) {
  const bool is_measured = bar.value && bar.fill != BarChart::Fill::kOutline;
  return fmt::format(
             "<rect x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"{}\" fill=\"#fff\"/>\n",
             x - 3, middle - kBarHeight / 2,
             kLetterWidth * static_cast<double>(bar.text.size() + 1), kBarHeight) +
         text_at(x, middle + 4.5, bar.text, is_measured ? "" : kFaint);
}

std::string draw(const BarChart::Bar& bar, const Axis& axis, double middle) {
  std::string svg = text_at(axis.left - 8, middle + 4.5, bar.label, R"(text-anchor="end")");
  if (!bar.value) return svg + caption(bar, axis.left + 7, middle);
  const bool is_outline = bar.fill == BarChart::Fill::kOutline;
  const std::string paint =
      is_outline
          ? R"(fill="none" stroke="#59636e" stroke-dasharray="3 2")"
          : fmt::format(R"(fill="{}" fill-opacity="{}")", kColours.at(bar.colour % kColours.size()),
                        bar.fill == BarChart::Fill::kPale ? 0.45 : 1.0);
  const Interval& value = *bar.value;
  svg += fmt::format("<rect x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"{}\" {}/>\n",
                     axis.left, middle - kBarHeight / 2,
                     std::max(axis.at(value.mean) - axis.left, 1.0), kBarHeight, paint);
  if (value.low) {
    svg += fmt::format(
        "<path d=\"M{:.1f} {:.1f}v8m0-4H{:.1f}m0-4v8\" fill=\"none\" stroke=\"#1f2328\"/>\n",
        axis.at(*value.low), middle - 4, axis.at(*value.high));
  }
  return svg + caption(bar, axis.at(value.high.value_or(value.mean)) + 7, middle);
}

}  // namespace

std::string BarChart::svg() const {
  double most = 0;
  size_t longest_label = 0;
  for (const Group& group : groups) {
    for (const Bar& bar : group.bars) {
      if (bar.value) most = std::max(most, bar.value->high.value_or(bar.value->mean) * scale);
      longest_label = std::max(longest_label, bar.label.size());
    }
  }
  if (!std::isnormal(most)) most = 1;
  const double left = kMargin + 20 + kLetterWidth * static_cast<double>(longest_label);
  const Axis axis{left, (kWidth - kRoomForValue - left) / most * scale};
  const double step = step_for(most);
  const auto ticks = static_cast<int>(most / step);

  std::string body = text_at(kMargin, 30, title, R"(font-size="17" font-weight="bold")") +
                     text_at(kMargin, 50, subtitle, kFaint);
  double y = 58;
  for (const Group& group : groups) {
    body += text_at(kMargin, y + 22, group.heading, R"(font-weight="bold")");
    y += 28;
    for (int tick = 0; tick <= ticks; ++tick) {
      body += fmt::format(
          "<path d=\"M{:.1f} {}v{}\" stroke=\"{}\"/>\n", axis.at(tick * step / scale), y,
          kRowHeight * static_cast<double>(group.bars.size()), tick == 0 ? "#818b98" : "#e6e9ed");
    }
    for (const Bar& bar : group.bars) {
      body += draw(bar, axis, y + kRowHeight / 2);
      y += kRowHeight;
    }
  }
  const std::string centred = fmt::format(R"({} text-anchor="middle")", kFaint);
  for (int tick = 0; tick <= ticks; ++tick)
    body +=
        text_at(axis.at(tick * step / scale), y + 17, fmt::format("{:g}", tick * step), centred);
  body += text_at(axis.at(most / 2 / scale), y + 35, unit, centred);
  y += 42;
  for (const std::string& footnote : footnotes) {
    y += 16;
    body += text_at(kMargin, y, footnote, fmt::format(R"({} font-size="11")", kFaint));
  }
  return fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" "
      "viewBox=\"0 0 {0} {1}\" role=\"img\" font-family=\"Helvetica, Arial, sans-serif\" "
      "font-size=\"13\" fill=\"#1f2328\">\n<title>{2}</title>\n"
      "<rect width=\"{0}\" height=\"{1}\" fill=\"#fff\"/>\n{3}</svg>\n",
      kWidth, y + 14, xml_text(title, title.size()), body);
}

}  // namespace ganglion::study
