#pragma once

#include "llm/format/gguf_writer.h"
#include "models/shrink/edits.h"
#include "tiny_model.h"

namespace ganglion::models {

using ModelPtr = std::shared_ptr<const llm::Model>;

// The tiny model with its two layers followed by fresh ones, up to `layers`.
llm::Draft deep_model(size_t layers, llm::TensorType type = llm::TensorType::kF32,
                      const std::string& architecture = "llama");
llm::Draft::Entry vector_of(const std::vector<float>& values);
// Zeroes the columns for which `kept` has no entry. The tensor is F32.
void zero_other_columns(llm::Draft::Entry& tensor, const Selection& kept);
Selection random_selection(size_t count, size_t out_of, Random& random);

llm::ByteSink append_to(std::string& bytes);
std::string rewritten(const llm::Model& model, const Edits& edits, size_t threads = 1);
ModelPtr load_bytes(const std::string& bytes);
llm::Gguf file_of(const llm::Model& model);

}  // namespace ganglion::models
