#include "study/charts.h"

#include <algorithm>

#include "study/bar_chart.h"
#include "study/published.h"
#include "study/reports.h"

namespace ganglion::study {
namespace {

struct ChartKind {
  const char* file;
  const char* title;
  const char* unit;
  int decimals;
  double scale;
  const char* figure;
  const char* remote_figure = nullptr;  // For what each machine has its own of.
  std::array<double, 4> Published::*published = nullptr;
};

constexpr std::array<ChartKind, 4> kChartKinds{{
    {"reasoning-time.svg", "Reasoning time", "seconds from prompt to last token (less is better)",
     2, 1, figure::kSeconds, nullptr, &Published::seconds},
    {"tokens-per-second.svg", "Generation speed", "tokens a second (more is better)", 1, 1,
     figure::kRate, nullptr, &Published::tokens_per_second},
    {"cpu.svg", "CPU time", "CPU seconds an answer (less is better)", 2, 1, figure::kCpu,
     figure::kRemoteCpu},
    {"memory.svg", "Memory", "resident MB (less is better)", 0, 1e-6, figure::kMemory,
     figure::kRemoteMemory},
}};

void add_bars(const ChartKind& kind, const Results& results, const Cell& cell,
              BarChart::Group& group) {
  const size_t colour = group.bars.empty() ? 0 : group.bars.back().colour + 1;
  if (cell.count(false) == 0) {
    const bool has_reason = !cell.skipped.empty() || !cell.failed.empty();
    group.bars.push_back(
        {cell.target, {}, has_reason ? results.caveats(cell).front() : "not measured yet", colour});
    return;
  }
  const auto add = [&](const std::string& label, const char* name, BarChart::Fill fill) {
    const auto mean = cell.mean(name);
    std::string text = interval_text(mean, kind.decimals, kind.scale);
    if (mean && mean->count != results.repetitions) text += fmt::format(" (n={})", mean->count);
    group.bars.push_back({label, mean, text, colour, fill});
  };
  const bool is_split = cell.is_remote && kind.remote_figure != nullptr;
  add(cell.target + (is_split ? ", this machine" : ""), kind.figure, BarChart::Fill::kSolid);
  if (is_split) add(cell.target + ", remote machine", kind.remote_figure, BarChart::Fill::kPale);
}

// Only beside something that was measured.
bool add_published(const ChartKind& kind, BarChart::Group& group) {
  const Published* published = published_for(group.heading);
  const auto has_value = [](const BarChart::Bar& bar) { return bar.value.has_value(); };
  if (kind.published == nullptr || published == nullptr ||
      std::ranges::none_of(group.bars, has_value))
    return false;
  for (size_t i = 0; i < kPublishedMachines.size(); ++i) {
    const double value = (published->*kind.published).at(i);
    if (value == 0) continue;
    group.bars.push_back({fmt::format("published: {}", kPublishedMachines.at(i)),
                          Interval{1, value}, fmt::format("{:.1f}", value), 0,
                          BarChart::Fill::kOutline});
  }
  return true;
}

BarChart chart_of(const ChartKind& kind, const Results& results) {
  auto conditions = results.conditions;
  BarChart chart{kind.title,
                 fmt::format("On {}; threads for each local server: {}; answers of up to {} tokens",
                             conditions["machine"], conditions["threads"], results.tokens),
                 kind.unit, kind.scale};
  for (const Cell& cell : results.cells) {
    if (chart.groups.empty() || chart.groups.back().heading != cell.model)
      chart.groups.push_back({cell.model});
    add_bars(kind, results, cell, chart.groups.back());
  }
  chart.footnotes = {
      fmt::format("Means of {} repetitions, or of n where it is shown, with 95% t-intervals.",
                  results.repetitions)};
  bool has_published = false;
  for (BarChart::Group& group : chart.groups) has_published |= add_published(kind, group);
  if (has_published) {
    chart.footnotes.emplace_back(
        "Dashed bars were not measured here. They are Ollama's, on other machines and prompts, "
        "from");
    chart.footnotes.emplace_back(kPublishedSource);
  }
  return chart;
}

}  // namespace

std::map<std::string, std::string> charts_of(const Results& results) {
  std::map<std::string, std::string> files;
  for (const ChartKind& kind : kChartKinds) files[kind.file] = chart_of(kind, results).svg();
  return files;
}

}  // namespace ganglion::study
