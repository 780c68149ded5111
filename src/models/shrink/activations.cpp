#include "models/shrink/activations.h"

#include <cmath>

#include "llm/session.h"
#include "llm/transformer/projection.h"
#include "models/shrink/passages.h"

namespace ganglion::models {
namespace {

using llm::Tap;
using Floats = std::span<const float>;

// The first of the projections that read the same input as this one.
size_t first_reader(size_t projection) {
  if (projection <= llm::kValue) return llm::kQuery;
  return projection == llm::kUp ? size_t{llm::kGate} : projection;
}

double cosine(Floats a, Floats b) {
  double product = 0;
  double a_squared = 0;
  double b_squared = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    product += double{a[i]} * b[i];
    a_squared += double{a[i]} * a[i];
    b_squared += double{b[i]} * b[i];
  }
  return a_squared * b_squared == 0 ? 0 : product / std::sqrt(a_squared * b_squared);
}

class Recorder : public llm::Observer {
 public:
  explicit Recorder(const llm::Shape& shape) : shape_(shape) {}

  void see(size_t layer, Tap tap, Floats rows) override {
    if (layer == layers_.size()) layers_.emplace_back();
    switch (tap) {
      case Tap::kLayerInput:
        return input_.assign(rows.begin(), rows.end());
      case Tap::kAttentionInput:
        return add_squares(layer, llm::kQuery, rows);
      case Tap::kAttended:
        return add_squares(layer, llm::kOutput, rows);
      case Tap::kFfnInput:
        return add_squares(layer, llm::kGate, rows);
      case Tap::kGated:
        return add_squares(layer, llm::kDown, rows);
      case Tap::kLayerOutput:
        return add_influence(layers_[layer], rows);
    }
  }

  Result<Activations> means() const {
    Activations result;
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      const Sums& sums = layers_[layer];
      if (!std::isfinite(sums.influence))
        return invalid("the model computed a value that is not a number; its weights are corrupt");
      result.layer_influence.push_back(sums.influence / sums.tokens);
      for (size_t projection = 0; projection < llm::kProjections; ++projection) {
        std::vector<float>& columns = result.importance[llm::projection_name(layer, projection)];
        for (const double sum : sums.squares[first_reader(projection)])
          columns.push_back(static_cast<float>(sum / sums.tokens));
      }
    }
    return result;
  }

 private:
  struct Sums {
    std::array<std::vector<double>, llm::kProjections> squares;
    double influence = 0;
    double tokens = 0;
  };

  void add_squares(size_t layer, size_t projection, Floats rows) {
    std::vector<double>& sums = layers_[layer].squares[projection];
    sums.resize(llm::input_width(shape_, projection));
    for (; !rows.empty(); rows = rows.subspan(sums.size())) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += double{rows[i]} * rows[i];
    }
  }

  void add_influence(Sums& sums, Floats rows) {
    const size_t width = shape_.width;
    for (size_t start = 0; start < rows.size(); start += width, ++sums.tokens)
      sums.influence +=
          1 - cosine(Floats(input_).subspan(start, width), rows.subspan(start, width));
  }

  const llm::Shape& shape_;
  std::vector<Sums> layers_;
  std::vector<float> input_;  // Of the layer that is running.
};

}  // namespace

Result<Activations> measure_activations(const std::shared_ptr<const llm::Model>& model,
                                        const std::shared_ptr<const llm::Adapter>& adapter,
                                        std::string_view text, llm::ThreadPool& pool,
                                        const Progress& progress) {
  GANGLION_TRY(check_sample(text));
  GANGLION_ASSIGN(auto session, llm::Session::create(model, pool, {.adapter = adapter}));
  Recorder recorder(model->shape());
  size_t done = 0;
  for (const std::string_view passage : split_passages(text, model->shape())) {
    GANGLION_ASSIGN(const EncodedPassage encoded, encode_passage(model->tokenizer(), passage));
    GANGLION_TRY(session.observe(encoded.tokens, recorder));
    progress("calibrating", done += passage.size(), text.size());
  }
  return recorder.means();
}

}  // namespace ganglion::models
