#pragma once

#include <string_view>

#include "llm/format/tensor_type.h"

namespace ganglion::models {

// What a tag such as "q4_k_m" means: a tensor type for each matrix of a model.
struct FileType {
  std::string_view tag;
  uint32_t id;            // GGUF's general.file_type.
  llm::TensorType usual;  // For most matrices.
  llm::TensorType head;   // The output head suffers most from rounding.

  // In either case.
  static Result<FileType> named(std::string_view tag);

  llm::TensorType of_projection(size_t projection, size_t layer, size_t layers) const;
};

// `type` if rows of `columns` are whole blocks of it, or else the nearest finer type that fits.
llm::TensorType type_that_fits(llm::TensorType type, size_t columns);

}  // namespace ganglion::models
