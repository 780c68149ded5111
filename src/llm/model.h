#pragma once

#include <memory>
#include <string>

#include "base/mapped_file.h"
#include "llm/shape.h"
#include "llm/text/chat_template.h"
#include "llm/text/tokenizer.h"

namespace ganglion::llm {

struct KernelSet;
class Weights;

// A GGUF model. Immutable: any number of sessions and threads may share one.
class Model {
 public:
  // Checks the whole file's structure but reads few weights: a layer is repacked when a session
  // first runs it. The file must not be rewritten in place while the model lives.
  // Null `kernels` means default_kernels().
  static Result<std::shared_ptr<const Model>> load(const std::string& path,
                                                   const KernelSet* kernels = nullptr);
  // The same for a file that is already open. Errors do not name it.
  static Result<std::shared_ptr<const Model>> read(MappedFile file,
                                                   const KernelSet* kernels = nullptr);
  ~Model();

  const Shape& shape() const { return shape_; }
  const Tokenizer& tokenizer() const { return tokenizer_; }
  // Fails if the model has no template, or one that cannot be parsed.
  Result<ChatTemplate> chat_template() const;
  // FNV-1a 64 over every layer's attn_norm weights, which quantizing leaves unchanged.
  uint64_t fingerprint() const { return fingerprint_; }
  // The "ganglion.decision.*" keys. Only a model that a recipe made has any.
  const Metadata& decision_settings() const { return decision_settings_; }
  bool is_tuned_to_decide() const { return !decision_settings_.entries().empty(); }
  const Weights& weights() const { return *weights_; }
  const MappedFile& file() const { return file_; }

 private:
  Model(MappedFile file, Tokenizer tokenizer);

  MappedFile file_;
  Tokenizer tokenizer_;
  Shape shape_;
  std::string template_source_;
  Metadata decision_settings_;
  uint64_t fingerprint_ = 0;
  std::unique_ptr<Weights> weights_;
};

}  // namespace ganglion::llm
