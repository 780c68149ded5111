#include "cli/report/eval_report.h"

#include "base/text.h"
#include "cli/report/json.h"

namespace ganglion::cli {
namespace {

using agent::Estimate;
using agent::Scorecard;

constexpr std::string_view kLabels =
    "The traffic is generated, and the built-in notes are model-written and model-labelled.";

struct Row {
  std::string group;  // Empty at the top level.
  std::string key;
  Estimate estimate;
  size_t cases = 0;
  std::optional<size_t> count;  // For a proportion.
  int decimals = 1;
};

std::vector<Row> rows_of(const Scorecard& card) {
  std::vector<Row> rows;
  const auto add = [&](const char* group, std::string_view key, const agent::Proportion& p) {
    rows.push_back({group, std::string(key), p.estimate(), p.total, p.count});
  };
  const auto add_quantile = [&](const char* key, const std::vector<double>& values, double share) {
    rows.push_back({"", key, agent::quantile(values, share), values.size()});
  };
  add("", "diagnosis_right", card.diagnoses);
  add("", "action_right", card.actions);
  add("", "action_right_turning_on_a_note", card.actions_turning_on_note);
  add("", "action_right_elsewhere", card.actions_elsewhere);
  add("", "harmful", card.harmful);
  add("", "harmful_where_a_note_applies", card.harmful_where_note_applies);
  add("", "deferred", card.deferred);
  rows.push_back({"", "calibration_error", calibration_error(card.forecasts), card.forecasts.size(),
                  std::nullopt, 3});
  add_quantile("median_ms", card.milliseconds, 0.5);
  add_quantile("p95_ms", card.milliseconds, 0.95);
  add_quantile("median_tokens", card.tokens, 0.5);
  for (const auto& [situation, right] : card.actions_by_situation)
    add("action_right_by_situation", situation, right);
  for (const auto& [family, right] : card.actions_by_family)
    add("action_right_by_wording", family, right);
  return rows;
}

std::string cell(const Row& row) {
  if (row.cases == 0) return "-";
  const double scale = row.count ? 100 : 1;
  const auto [value, low, high] = row.estimate;
  return fmt::format("{0:.{4}f}{1} ({2:.{4}f}-{3:.{4}f})", scale * value, row.count ? "%" : "",
                     scale * low, scale * high, row.decimals);
}

std::string spaced(std::string key) {
  std::replace(key.begin(), key.end(), '_', ' ');
  return key;
}

}  // namespace

std::string describe_miss(size_t number, const agent::Mark& mark) {
  return fmt::format("#{} {}: {}", number, mark.situation, mark.story);
}

std::string as_text(const Evaluation& evaluation) {
  std::string out =
      fmt::format("Job: {}. Notes: {}; seed {}; 95% intervals in brackets.\n{}\n\n{:<32}{:>6}",
                  evaluation.job, evaluation.notes, evaluation.seed, kLabels, "", "cases");
  std::vector<std::vector<Row>> columns;
  for (const Evaluation::Column& column : evaluation.columns) {
    out += fmt::format("{:>26}", column.judge);
    columns.push_back(rows_of(column.card));
  }
  std::string group;
  for (size_t index = 0; index < columns.front().size(); ++index) {
    const Row& row = columns.front()[index];
    if (row.group != group) out += fmt::format("\n\n{}", spaced(row.group));
    group = row.group;
    out += fmt::format("\n{:<32}{:>6}", (group.empty() ? "" : "  ") + spaced(row.key), row.cases);
    for (const std::vector<Row>& rows : columns) out += fmt::format("{:>26}", cell(rows[index]));
  }
  out += fmt::format("\n\nPeak memory: {}\n", with_si_prefix(evaluation.peak_memory_bytes, "B"));
  for (const Evaluation::Column& column : evaluation.columns) {
    if (!column.misses.empty())
      out += fmt::format("\nMisses of the {}:\n{}\n", column.judge, joined(column.misses, "\n"));
  }
  return out;
}

std::string as_json(const Evaluation& evaluation) {
  Json json{{"job", evaluation.job},
            {"notes", evaluation.notes},
            {"seed", evaluation.seed},
            {"labels", kLabels},
            {"peak_memory_bytes", std::llround(evaluation.peak_memory_bytes)}};
  for (const Evaluation::Column& column : evaluation.columns) {
    Json figures{{"misses", column.misses}};
    for (const Row& row : rows_of(column.card)) {
      Json& figure = (row.group.empty() ? figures : figures[row.group])[row.key];
      if (row.cases == 0) continue;
      figure = {{"value", rounded(row.estimate.value)},
                {"low", rounded(row.estimate.low)},
                {"high", rounded(row.estimate.high)},
                {"cases", row.cases}};
      if (row.count) figure["count"] = *row.count;
    }
    json[column.judge] = std::move(figures);
  }
  return json.dump(2) + "\n";
}

}  // namespace ganglion::cli
