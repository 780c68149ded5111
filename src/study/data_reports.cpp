#include "base/atomic_file.h"
#include "base/json_text.h"
#include "base/text.h"
#include "study/charts.h"
#include "study/published.h"
#include "study/reports.h"
#include "study/scenarios.h"

namespace ganglion::study {
namespace {

std::string interval_json(const std::optional<Interval>& interval) {
  if (!interval) return "null";
  const auto bound = [](std::optional<double> value) {
    return value ? json_number(*value) : "null";
  };
  return JsonObject()
      .add("mean", interval->mean)
      .raw("low", bound(interval->low))
      .raw("high", bound(interval->high))
      .add("n", interval->count)
      .str();
}

std::string cell_json(const Results& results, const Cell& cell) {
  JsonObject figures;
  for (const char* name : figure::kAll) figures.raw(name, interval_json(cell.mean(name)));
  return JsonObject()
      .add("model", cell.model)
      .add("target", cell.target)
      .add("remote", cell.is_remote)
      .add("state", results.state_of(cell))
      .add_if_any("reason", cell.skipped + cell.failed)
      .raw("caveats", json_strings(results.caveats(cell)))
      .add("figures", figures)
      .str();
}

std::string comparison_json(const Comparison& comparison) {
  JsonObject ratios;
  for (const auto& [name, ratio] : comparison.ratios) ratios.raw(name, interval_json(ratio));
  return JsonObject()
      .add("model", comparison.model)
      .add("target", comparison.target)
      .add("against", comparison.against)
      .add("ratios", ratios)
      .str();
}

JsonObject published_json(const Results& results) {
  std::vector<std::string> items;
  for (const Cell& cell : results.cells) {
    const Published* published = published_for(cell.model);
    if (published == nullptr || cell.target != results.cells.front().target) continue;
    for (size_t i = 0; i < kPublishedMachines.size(); ++i) {
      if (published->seconds.at(i) == 0) continue;
      items.push_back(JsonObject()
                          .add("model", cell.model)
                          .add("machine", kPublishedMachines.at(i))
                          .add(figure::kSeconds, published->seconds.at(i))
                          .add(figure::kRate, published->tokens_per_second.at(i))
                          .str());
    }
  }
  return JsonObject()
      .add("source", kPublishedSource)
      .add("note", "Not measured here: Ollama, on other machines, with other prompts")
      .raw("figures", json_list(items));
}

// A spreadsheet must not take it for a formula.
std::string csv_text(std::string_view text) {
  std::string quoted = text.find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char c : printable(text)) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string csv_number(std::optional<double> value) {
  return value ? fmt::format("{:.10g}", *value) : "";
}

}  // namespace

std::string json_report(const Results& results) {
  JsonObject conditions;
  for (const auto& [name, value] : results.conditions) conditions.add(name, value);
  std::vector<std::string> cells;
  std::vector<std::string> trials;
  std::vector<std::string> comparisons;
  for (const Cell& cell : results.cells) {
    cells.push_back(cell_json(results, cell));
    for (const Trial& trial : cell.trials) trials.push_back(trial.json());
  }
  for (const Comparison& each : results.comparisons()) comparisons.push_back(comparison_json(each));
  return JsonObject()
             .add("conditions", conditions)
             .add("repetitions", results.repetitions)
             .add("loss_repetitions", results.loss_repetitions)
             .raw("results", json_list(cells))
             .raw("comparisons", json_list(comparisons))
             .add("published_reference", published_json(results))
             .raw("trials", json_list(trials))
             .str() +
         '\n';
}

std::string summary_csv(const Results& results) {
  std::string csv = "model,target,state,figure,n,mean,low,high,caveats\n";
  for (const Cell& cell : results.cells) {
    const std::string caveats = csv_text(joined(results.caveats(cell), "; "));
    for (const std::string_view name : figure::kAll) {
      if (cell.trials.empty() && name != figure::kSeconds) continue;
      const Interval found = cell.mean(name).value_or(Interval());
      csv += fmt::format("{},{},{},{},{},{},{},{},{}\n", csv_text(cell.model),
                         csv_text(cell.target), results.state_of(cell), name, found.count,
                         found.count > 0 ? csv_number(found.mean) : "", csv_number(found.low),
                         csv_number(found.high), name == figure::kSeconds ? caveats : "");
    }
  }
  return csv;
}

std::string trials_csv(const Results& results) {
  std::string csv = "model,target,repetition,traffic,scenario";
  for (const char* name : figure::kAll) csv += fmt::format(",{}", name);
  for (const Cell& cell : results.cells) {
    for (const Trial& trial : cell.trials) {
      csv += fmt::format("\n{},{},{},{},{}", csv_text(cell.model), csv_text(cell.target),
                         trial.round.repetition, trial.round.has_traffic,
                         scenario_of(trial.round.repetition).name);
      for (const char* name : figure::kAll) csv += ',' + csv_number(trial[name]);
    }
  }
  return csv + '\n';
}

Status write_reports(const Results& results, const std::string& folder) {
  std::map<std::string, std::string> files = charts_of(results);
  files["results.json"] = json_report(results);
  files["summary.csv"] = summary_csv(results);
  files["trials.csv"] = trials_csv(results);
  for (const auto& [name, content] : files) {
    GANGLION_ASSIGN(AtomicFile file, AtomicFile::create(fmt::format("{}/{}", folder, name)));
    GANGLION_TRY(file.write({reinterpret_cast<const uint8_t*>(content.data()), content.size()}));
    GANGLION_TRY(file.commit());
  }
  return {};
}

}  // namespace ganglion::study
