#include "study/charts.h"
#include "study/quality.h"
#include "study/reports.h"

using namespace ganglion;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  (void)study::judge(study::scenario_of(size), text);
  for (const char* start :
       {"", R"({"model":"m","target":"a","repetition":0,"sitting":1,"figures":{"seconds":)"}) {
    const auto records = study::Records::parse(start + text);
    if (!records.ok()) continue;
    study::Results results{2, 1, 180, {{"m", "a"}, {"m", "b", true}}};
    results.fill(*records);
    (void)study::text_report(results);
    (void)study::json_report(results);
    (void)study::charts_of(results);
  }
  return 0;
}
