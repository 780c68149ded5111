#pragma once

#include "study/results.h"

namespace ganglion::study {

// "2.31 ± 0.05", "under 0.01" or "unknown". `scale` multiplies the figures.
std::string interval_text(const std::optional<Interval>& interval, int decimals, double scale = 1);

std::string text_report(const Results& results);
std::string json_report(const Results& results);
// A row for each figure of each cell, and a row for each trial.
std::string summary_csv(const Results& results);
std::string trials_csv(const Results& results);

// These but the text, and the four charts. Each file is replaced whole.
Status write_reports(const Results& results, const std::string& folder);

}  // namespace ganglion::study
