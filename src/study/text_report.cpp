#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "study/reports.h"

namespace ganglion::study {
namespace {

using Row = std::vector<std::string>;

struct Column {
  const char* heading;
  const char* figure;
  int decimals;
  double scale = 1;
};

size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
}

// The first row is the heading, which is left out with no others.
std::string aligned(const std::vector<Row>& rows) {
  if (rows.size() == 1) return "";
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text = "\n";
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      text += row[i];
      text += i + 1 < row.size() ? std::string(widths[i] - width_of(row[i]) + 2, ' ') : "\n";
    }
  }
  return text;
}

// Of the cells that have any of these figures.
std::string table_of(const Results& results, const std::vector<Column>& columns) {
  std::vector<Row> rows{{"model", "target"}};
  for (const Column& column : columns) rows.front().emplace_back(column.heading);
  for (const Cell& cell : results.cells) {
    Row row{printable(cell.model), cell.target};
    bool has_any = false;
    for (const Column& column : columns) {
      const auto mean = cell.mean(column.figure);
      const bool applies = cell.is_remote || !std::string_view(column.figure).starts_with("remote");
      row.push_back(applies ? interval_text(mean, column.decimals, column.scale) : "-");
      has_any = has_any || mean.has_value();
    }
    if (has_any) rows.push_back(std::move(row));
  }
  return aligned(rows);
}

std::string ratio_table(const Results& results) {
  std::vector<Row> rows{{"model", "ratio", "pairs", "time", "time, no repetitive answers",
                         "tokens/s", "CPU here", "memory here"}};
  for (const Comparison& each : results.comparisons()) {
    const auto time = each.ratios.find(figure::kSeconds);
    Row row{printable(each.model), each.target + " / " + each.against,
            std::to_string(time == each.ratios.end() ? 0 : time->second.count)};
    for (const char* name : {figure::kSeconds, Comparison::kUnrepetitive, figure::kRate,
                             figure::kCpu, figure::kMemory}) {
      const auto found = each.ratios.find(name);
      if (found == each.ratios.end()) {
        row.emplace_back("unknown");
        continue;
      }
      const Interval& ratio = found->second;
      row.push_back(fmt::format("{:.3f}", ratio.mean));
      if (ratio.low) row.back() += fmt::format(" ({:.3f}-{:.3f})", *ratio.low, *ratio.high);
    }
    rows.push_back(std::move(row));
  }
  return aligned(rows);
}

}  // namespace

std::string interval_text(const std::optional<Interval>& interval, int decimals, double scale) {
  if (!interval) return "unknown";
  const double last_digit = std::pow(10, -decimals);
  // Rounding must not turn a little into nothing.
  if (interval->mean > 0 && interval->mean * scale < last_digit / 2)
    return fmt::format("under {:.{}f}", last_digit, decimals);
  std::string mean = fmt::format("{:.{}f}", interval->mean * scale, decimals);
  if (!interval->high) return mean;
  return fmt::format("{} ± {:.{}f}", mean, (*interval->high - interval->mean) * scale, decimals);
}

std::string text_report(const Results& results) {
  std::string text;
  for (const auto& [name, value] : results.conditions)
    text += printable(fmt::format("{}: {}", name, value)) + '\n';
  text += "Figures are means, with 95% t-intervals.\n";
  text += table_of(results, {{"seconds", figure::kSeconds, 2},
                             {"tokens/s", figure::kRate, 1},
                             {"tokens", figure::kTokens, 0},
                             {"quality", figure::kQuality, 2},
                             {"by chance", figure::kChance, 2},
                             {"repeated", figure::kRepeated, 2}});
  text += table_of(results, {{"CPU s here", figure::kCpu, 2},
                             {"MB here", figure::kMemory, 0, 1e-6},
                             {"joules here", figure::kEnergy, 1},
                             {"CPU s remote", figure::kRemoteCpu, 2},
                             {"MB remote", figure::kRemoteMemory, 0, 1e-6}});
  text += table_of(results, {{"GPU % here", figure::kGpuPercent, 0},
                             {"GPU MB here", figure::kGpuMemory, 0, 1e-6},
                             {"GPU joules here", figure::kGpuEnergy, 1}});
  text += table_of(results, {{"packets/s", figure::kPacketRate, 0},
                             {"lost %", figure::kLoss, 3},
                             {"lost % when idle", figure::kIdleLoss, 3},
                             {"longest delay ms", figure::kDelay, 1},
                             {"seconds", figure::kTrafficSeconds, 2}});
  text += ratio_table(results);
  std::string caveats;
  for (const Cell& cell : results.cells) {
    for (const std::string& caveat : results.caveats(cell))
      caveats += printable(fmt::format("{} on {}: {}", cell.model, cell.target, caveat)) + '\n';
  }
  return caveats.empty() ? text : text + '\n' + caveats;
}

}  // namespace ganglion::study
