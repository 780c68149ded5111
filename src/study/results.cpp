#include "study/results.h"

#include <algorithm>

#include "study/quality.h"

namespace ganglion::study {
namespace {

constexpr double kDisturbingCpuPercent = 15;

bool is_repetitive(const Trial& trial) { return trial[figure::kRepeated] > kRepetitiveShare; }

Comparison compare(const Cell& ours, const Cell& theirs) {
  std::map<std::string, std::vector<double>> ratios;
  for (const Trial& a : ours.trials) {
    const auto b = std::ranges::find(theirs.trials, a.round, &Trial::round);
    if (b == theirs.trials.end() || a.sitting != b->sitting || !a[figure::kTokens] ||
        a[figure::kTokens] != (*b)[figure::kTokens]) {
      continue;
    }
    const auto add = [&](const char* ratio, const char* name) {
      if (a[name] > 0 && (*b)[name] > 0) ratios[ratio].push_back(*a[name] / *(*b)[name]);
    };
    for (const char* name :
         {figure::kSeconds, figure::kRate, figure::kCpu, figure::kMemory, figure::kEnergy}) {
      add(name, name);
    }
    if (!is_repetitive(a) && !is_repetitive(*b)) add(Comparison::kUnrepetitive, figure::kSeconds);
  }
  Comparison comparison{ours.model, ours.target, theirs.target};
  for (const auto& [name, values] : ratios) comparison.ratios[name] = *geometric_mean_of(values);
  return comparison;
}

}  // namespace

std::optional<Interval> Cell::mean(std::string_view name) const {
  std::vector<double> values;
  for (const Trial& trial : trials) {
    if (const auto value = trial[name]) values.push_back(*value);
  }
  return mean_of(values);
}

size_t Cell::count(bool has_traffic) const {
  return std::ranges::count_if(
      trials, [&](const Trial& trial) { return trial.round.has_traffic == has_traffic; });
}

void Results::fill(const Records& records) {
  conditions = records.conditions;
  for (Cell& cell : cells) {
    for (const bool has_traffic : {false, true}) {
      for (size_t i = 0; i < (has_traffic ? loss_repetitions : repetitions); ++i) {
        if (const Trial* trial = records.find(cell.model, cell.target, {has_traffic, i}))
          cell.trials.push_back(*trial);
      }
    }
  }
}

std::string_view Results::state_of(const Cell& cell) const {
  if (!cell.failed.empty()) return "failed";
  if (cell.trials.size() == repetitions + loss_repetitions) return "complete";
  return cell.skipped.empty() || !cell.trials.empty() ? "partial" : "skipped";
}

std::vector<Comparison> Results::comparisons() const {
  std::vector<Comparison> all;
  for (const Cell& cell : cells) {
    const Cell& first = *std::ranges::find(cells, cell.model, &Cell::model);
    if (&cell != &first && first.count(false) > 0 && cell.count(false) > 0)
      all.push_back(compare(first, cell));
  }
  return all;
}

std::vector<std::string> Results::caveats(const Cell& cell) const {
  std::vector<std::string> found;
  const size_t timed = cell.count(false);
  if (!cell.skipped.empty()) found.push_back("skipped: " + cell.skipped);
  if (!cell.failed.empty()) found.push_back("failed: " + cell.failed);
  if (state_of(cell) == "partial") {
    found.push_back(fmt::format("only {} of {} repetitions, and {} of {} with traffic", timed,
                                repetitions, cell.count(true), loss_repetitions));
  }
  const auto count = [&](std::string_view what, const auto& holds) {
    const auto matches = std::ranges::count_if(
        cell.trials, [&](const Trial& trial) { return !trial.round.has_traffic && holds(trial); });
    if (matches > 0) found.push_back(fmt::format("{} of {} answers {}", matches, timed, what));
  };
  count(fmt::format("ended before {} tokens", tokens), [&](const Trial& trial) {
    return trial[figure::kTokens] && *trial[figure::kTokens] < static_cast<double>(tokens);
  });
  count("were mostly repetition, which speculation guesses easily", is_repetitive);
  count("came from a model that was not unloaded, so earlier answers may have sped them",
        [](const Trial& trial) { return !trial.is_fresh; });
  const auto other = cell.mean(figure::kOtherCpu);
  if (!cell.is_remote && other && other->mean > kDisturbingCpuPercent)
    found.push_back(fmt::format("other work took {:.0f}% of a CPU meanwhile", other->mean));
  return found;
}

}  // namespace ganglion::study
