#include "cli/shrink/shrink_job.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/model_argument.h"
#include "cli/progress_bar.h"
#include "cli/shrink/shrink_report.h"
#include "models/shrink/passages.h"
#include "models/shrink/rewrite.h"
#include "models/shrink/sample_text.h"

namespace ganglion::cli {
namespace {

constexpr size_t kMaxTextBytes = 16 << 20;

Result<std::string> read_sample(const std::string& path, std::string_view built_in) {
  if (path.empty()) return std::string(built_in);
  GANGLION_ASSIGN(std::string text, read_file(path, kMaxTextBytes));
  GANGLION_TRY(models::check_sample(text).within(path));
  return text;
}

void announce(std::string_view task, const std::string& text) {
  fmt::print(stderr, "{} on {} of text\n", task,
             with_si_prefix(static_cast<double>(text.size()), "B"));
}

}  // namespace

std::vector<Option> ShrinkOptions::declare(const std::vector<Option>& own) {
  std::vector<Option> options{
      {"MODEL", "A store name or GGUF file", &model, true},
      {"--calibration", "Text to measure importance on, in place of the built-in one",
       &calibration},
      {"--evaluation", "Text to measure quality on, in place of the built-in one", &evaluation},
      {.names = "--no-measure",
       .help = "Do not compare speed and quality",
       .target = &no_measure,
       .excludes = "--evaluation"},
      {"-o,--output", "Write to this file, not to the store", &destination.file},
      {.names = "--name",
       .help = "The result's name in the store (default: after the input's)",
       .target = &destination.name,
       .excludes = "--output"},
      {"--force", "Replace a file or model that exists", &destination.replace},
      {"--threads", "0 is one for each usable CPU", &threads, false, 0,
       llm::ThreadPool::kMaxThreads},
      {"--json", "Print JSON", &json}};
  options.insert(options.begin() + 2, own.begin(), own.end());
  return options;
}

Status ShrinkJob::open(std::string_view suffix, std::string_view tag) {
  GANGLION_ASSIGN(calibration_, read_sample(options_.calibration, models::calibration_text()));
  GANGLION_ASSIGN(evaluation_, read_sample(options_.evaluation, models::evaluation_text()));
  GANGLION_ASSIGN(input_, resolve_model(options_.model));
  GANGLION_ASSIGN(model_, llm::Model::load(input_));
  GANGLION_ASSIGN(output_, options_.destination.path_for(input_, suffix, tag));
  return {};
}

Result<models::Activations> ShrinkJob::calibrate(
    const std::shared_ptr<const llm::Adapter>& adapter) {
  announce("calibrating", calibration_);
  ProgressBar bar;
  return models::measure_activations(model_, adapter, calibration_, pool_, std::ref(bar));
}

Status ShrinkJob::finish(const models::Edits& edits) {
  ProgressBar bar;
  GANGLION_TRY(options_.destination.write(output_, [&](const llm::ByteSink& sink) {
    return models::rewrite(*model_, edits, pool_, sink, std::ref(bar));
  }));
  GANGLION_ASSIGN(const auto result, llm::Model::load(output_));
  ShrinkReport report{{input_, output_}, {model_, result}};
  if (!options_.no_measure) {
    announce("comparing", evaluation_);
    GANGLION_ASSIGN(report.quality,
                    models::compare_quality(report.models, evaluation_, pool_, std::ref(bar)));
    GANGLION_ASSIGN(report.speed, models::compare_speed(report.models, pool_));
  }
  options_.json ? report.print_json() : report.print_table();
  return {};
}

}  // namespace ganglion::cli
