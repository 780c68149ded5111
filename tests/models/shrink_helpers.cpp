#include "shrink_helpers.h"

#include <algorithm>
#include <cstring>

#include "models/shrink/rewrite.h"

namespace ganglion::models {

using test::must;

llm::Draft deep_model(size_t layers, llm::TensorType type, const std::string& architecture) {
  llm::Draft draft = llm::tiny_model(type, architecture);
  draft.metadata.set(architecture + ".block_count", static_cast<uint32_t>(layers));
  for (const auto& [name, entry] : llm::Draft(draft).tensors) {
    for (size_t layer = 2; name.starts_with("blk.0.") && layer < layers; ++layer) {
      draft.add(fmt::format("blk.{}.{}", layer, name.substr(6)), entry.type, entry.rows,
                entry.columns, entry.rows == 1 ? 1 : 0.3F);
    }
  }
  return draft;
}

llm::Draft::Entry vector_of(const std::vector<float>& values) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(values.data());
  return {llm::TensorType::kF32, 1, values.size(), {bytes, bytes + 4 * values.size()}};
}

void zero_other_columns(llm::Draft::Entry& tensor, const Selection& kept) {
  for (size_t column = 0; column < tensor.columns; ++column) {
    if (std::binary_search(kept.begin(), kept.end(), column)) continue;
    for (size_t row = 0; row < tensor.rows; ++row)
      std::memset(&tensor.bytes[4 * (row * tensor.columns + column)], 0, 4);
  }
}

Selection random_selection(size_t count, size_t out_of, Random& random) {
  Selection selection = selected({}, out_of);
  while (selection.size() > count)
    selection.erase(selection.begin() + random.below(selection.size()));
  return selection;
}

llm::ByteSink append_to(std::string& bytes) {
  return [&bytes](std::span<const uint8_t> part) {
    bytes.append(reinterpret_cast<const char*>(part.data()), part.size());
    return Status();
  };
}

std::string rewritten(const llm::Model& model, const Edits& edits, size_t threads) {
  std::string bytes;
  llm::ThreadPool pool(threads);
  must(rewrite(model, edits, pool, append_to(bytes)));
  return bytes;
}

ModelPtr load_bytes(const std::string& bytes) {
  const test::TempDir folder;
  return must(llm::Model::load(folder.write("model.gguf", bytes)));
}

llm::Gguf file_of(const llm::Model& model) { return must(llm::parse_gguf(model.file().bytes())); }

}  // namespace ganglion::models
