#pragma once

#include "study/results.h"

namespace ganglion::study {

// Reasoning time, tokens a second, CPU time and memory, as SVG by file name.
std::map<std::string, std::string> charts_of(const Results& results);

}  // namespace ganglion::study
