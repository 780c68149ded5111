#include "models/model_writer.h"

#include "base/atomic_file.h"
#include "llm/model.h"

namespace ganglion::models {

Status write_with_progress(const llm::Metadata& metadata,
                           std::span<const llm::TensorSource> tensors, const llm::ByteSink& sink,
                           std::string_view task, const Progress& progress) {
  uint64_t total = 0;
  for (const llm::TensorSource& tensor : tensors)
    total += tensor.rows * llm::byte_size(tensor.type, tensor.columns);
  uint64_t written = 0;
  return llm::write_gguf(metadata, tensors, [&](std::span<const uint8_t> bytes) {
    written += bytes.size();
    progress(task, std::min(written, total), total);
    return sink(bytes);
  });
}

Status write_model_file(const std::string& path, const ModelWriter& write) {
  GANGLION_ASSIGN(AtomicFile file, AtomicFile::create(path));
  GANGLION_TRY(write([&](std::span<const uint8_t> bytes) { return file.write(bytes); }));
  GANGLION_ASSIGN(MappedFile draft, MappedFile::open(file.draft_path()));
  GANGLION_TRY(llm::Model::read(std::move(draft)).status());
  return file.commit();
}

}  // namespace ganglion::models
