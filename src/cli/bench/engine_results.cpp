#include "cli/bench/engine_results.h"

#include "base/json_text.h"
#include "base/text.h"

namespace ganglion::cli {
namespace {

std::string ratio(const Series& ours, const Series& theirs, bool is_json) {
  if (ours.empty()) return is_json ? "null" : "-";
  const double value = ours.median() / theirs.median();
  return is_json ? fmt::format("{:.3f}", value) : fmt::format("{:.2f}x", value);
}

std::string megabytes(size_t bytes) {
  return fmt::format("{:.0f} MB", static_cast<double>(bytes) / 1e6);
}

}  // namespace

std::string EngineResults::text() const {
  const EngineResult& ours = engines.front();
  std::string out = fmt::format("{}\n{} threads; tokens/s as median (min-max) of {} rounds\n\n",
                                printable(model), threads, rounds);
  const auto row = [&](const std::string& name, const std::string& prefill,
                       const std::string& decode, const std::string& share = "",
                       const std::string& memory = "") {
    const std::string line =
        fmt::format("{:<24}{:<24}{:<22}{:<14}{}", printable(name), prefill, decode, share, memory);
    out += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  };
  row("", fmt::format("prefill {}", ours.last.prompt_tokens),
      fmt::format("decode {}", ours.last.decode_tokens), "of bandwidth", "peak memory");
  for (const EngineResult& each : engines) {
    row(each.name, each.prefill.text(), each.decode.text(), percent(each.bandwidth_share.median()),
        megabytes(each.peak_bytes));
    if (&each != &ours)
      row("  ratio", ratio(ours.prefill, each.prefill, false),
          ratio(ours.decode, each.decode, false));
  }
  const double overhead =
      static_cast<double>(ours.peak_bytes) / static_cast<double>(file_bytes + cache_bytes);
  return out + fmt::format(
                   "\nMemory reads at {} GB/s.\nA step of 4 tokens takes {} steps of 1.\n"
                   "Peak memory is {:.2f} times the file ({}) and the KV cache ({}).\n",
                   bandwidth.text(), step_of_four.text(2), overhead, megabytes(file_bytes),
                   megabytes(cache_bytes));
}

std::string EngineResults::json() const {
  const EngineResult& ours = engines.front();
  const auto ratios = [&](const EngineResult& peer) {
    if (&peer == &ours) return std::string("null");
    return JsonObject()
        .raw("prefill", ratio(ours.prefill, peer.prefill, true))
        .raw("decode", ratio(ours.decode, peer.decode, true))
        .str();
  };
  std::vector<std::string> entries;
  entries.reserve(engines.size());
  for (const EngineResult& each : engines) {
    entries.push_back(JsonObject()
                          .add("name", each.name)
                          .add("prompt_tokens", each.last.prompt_tokens)
                          .add("decode_tokens", each.last.decode_tokens)
                          .raw("prefill", each.prefill.json())
                          .raw("decode", each.decode.json())
                          .raw("bandwidth_share", each.bandwidth_share.json())
                          .add("peak_bytes", each.peak_bytes)
                          .raw("ratio", ratios(each))
                          .str());
  }
  return JsonObject()
             .add("model", model)
             .add("threads", threads)
             .add("rounds", rounds)
             .raw("engines", json_list(entries))
             .raw("ratio", ratios(engines.back()))
             .raw("gigabytes_per_second", bandwidth.json())
             .raw("step_of_four", step_of_four.json())
             .add("file_bytes", file_bytes)
             .add("cache_bytes", cache_bytes)
             .str() +
         '\n';
}

}  // namespace ganglion::cli
