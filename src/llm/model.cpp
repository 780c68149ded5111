#include "llm/model.h"

#include "llm/transformer/weights.h"

namespace ganglion::llm {
namespace {

// Gemma's first files have no template.
constexpr std::string_view kGemmaTurns =
    "{{ bos_token }}{% for m in messages %}<start_of_turn>"
    "{{ 'model' if m.role == 'assistant' else 'user' }}{{ '\\n' }}{{ m.content | trim "
    "}}<end_of_turn>\n"
    "{% endfor %}{% if add_generation_prompt %}<start_of_turn>model\n{% endif %}";

}  // namespace

Model::Model(MappedFile file, Tokenizer tokenizer)
    : file_(std::move(file)), tokenizer_(std::move(tokenizer)) {}
Model::~Model() = default;

Result<std::shared_ptr<const Model>> Model::load(const std::string& path,
                                                 const KernelSet* kernels) {
  GANGLION_ASSIGN(MappedFile file, MappedFile::open(path));
  auto model = read(std::move(file), kernels);
  if (!model.ok()) return model.status().within(path);
  return model;
}

Result<std::shared_ptr<const Model>> Model::read(MappedFile file, const KernelSet* kernels) {
  if (kernels == nullptr) {
    GANGLION_ASSIGN(kernels, default_kernels());
  }
  GANGLION_ASSIGN(Gguf gguf, parse_gguf(file.bytes()));
  if (gguf.metadata.has("adapter.type")) return invalid("this is an adapter, not a model");
  if (const auto parts = gguf.metadata.integer("split.count"); parts.ok() && *parts > 1) {
    return failure(Code::kUnsupported, "a model split into {} files is not supported", *parts);
  }
  // The shape first: "unknown architecture" says more than "unknown tokenizer".
  GANGLION_ASSIGN(Shape shape, Shape::from_metadata(gguf.metadata));
  GANGLION_ASSIGN(Tokenizer tokenizer, Tokenizer::from_metadata(gguf.metadata));
  const std::shared_ptr<Model> model(new Model(std::move(file), std::move(tokenizer)));
  model->shape_ = std::move(shape);
  model->weights_ = std::make_unique<Weights>(model->file_, *kernels);
  GANGLION_TRY(model->weights_->bind(std::move(gguf.tensors), model->shape_));
  model->fingerprint_ = model->weights_->fingerprint();
  if (const auto* source = gguf.metadata.find<std::string>("tokenizer.chat_template")) {
    model->template_source_ = *source;
  } else if (model->shape_.is_gemma) {
    model->template_source_ = kGemmaTurns;
  }
  for (const auto& [key, value] : gguf.metadata.entries()) {
    if (key.starts_with("ganglion.decision.")) model->decision_settings_.set(key, value);
  }
  return std::shared_ptr<const Model>(model);
}

Result<ChatTemplate> Model::chat_template() const {
  if (template_source_.empty()) return failure(Code::kNotFound, "the model has no chat template");
  return ChatTemplate::parse(template_source_,
                             std::string(tokenizer_.piece(tokenizer_.bos().value_or(-1))),
                             std::string(tokenizer_.piece(tokenizer_.eos().value_or(-1))));
}

}  // namespace ganglion::llm
