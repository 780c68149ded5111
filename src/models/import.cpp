#include "models/import.h"

#include <filesystem>

#include "base/text.h"
#include "llm/model.h"
#include "models/convert/convert.h"

namespace ganglion::models {
namespace {

namespace fs = std::filesystem;

Result<Checkpoint> checkpoint_in(const std::string& folder) {
  Checkpoint checkpoint;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (Checkpoint::needs(name)) checkpoint.paths[name] = entry->path();
  }
  if (error) return failure(Code::kSystem, "{}", error.message());
  return checkpoint;
}

Result<ModelName> name_for(const ImportRequest& request, bool is_folder) {
  fs::path source = fs::absolute(request.path).lexically_normal();
  if (!source.has_filename()) source = source.parent_path();
  if (source.extension() == ".gguf") source.replace_extension();
  auto name = ModelName::parse(request.name.empty() ? source.filename().string() : request.name);
  if (!name.ok())
    return request.name.empty() ? name.status().within("it needs --name") : name.status();
  if (!is_folder && !request.type.empty())
    return invalid("a GGUF file keeps its type; only a folder is converted");
  if (is_folder && name->tag.empty()) name->tag = request.type.empty() ? kDefaultTag : request.type;
  if (!request.type.empty() && ascii_lowercase(name->tag) != ascii_lowercase(request.type)) {
    return invalid("the tag {} contradicts the type {}", name->tag, request.type);
  }
  return name;
}

Result<std::string> import_path(const Store& store, const ImportRequest& request,
                                const Progress& progress) {
  std::error_code error;
  const bool is_folder = fs::is_directory(request.path, error);
  if (error) return failure(Code::kNotFound, "{}", error.message());
  GANGLION_ASSIGN(const ModelName name, name_for(request, is_folder));
  if (store.has(name) && !request.replace)
    return invalid("{} is already in the store; --force replaces it", name.text());
  if (is_folder) {
    GANGLION_ASSIGN(const Checkpoint checkpoint, checkpoint_in(request.path));
    GANGLION_TRY(install_checkpoint(store, name, checkpoint, progress));
  } else {
    if (request.path.ends_with(".safetensors"))
      return invalid("give the folder that holds it and its config.json");
    GANGLION_TRY(install_gguf(store, name, request.path, progress));
  }
  return store.path_of(name);
}

}  // namespace

Status install_gguf(const Store& store, const ModelName& name, const std::string& path,
                    const Progress& progress) {
  // Checked before the copy too, so that a wrong file costs no time.
  GANGLION_ASSIGN(MappedFile probe, MappedFile::open(path));
  GANGLION_TRY(llm::Model::read(std::move(probe)).status());
  GANGLION_ASSIGN(const MappedFile file, MappedFile::open(path));
  return store.install(name, [&](const llm::ByteSink& sink) -> Status {
    constexpr size_t kChunk = 8 << 20;
    const auto bytes = file.bytes();
    for (size_t done = 0; done < bytes.size();) {
      const auto chunk = bytes.subspan(done, std::min(kChunk, bytes.size() - done));
      GANGLION_TRY(sink(chunk));
      file.evict(chunk);
      progress("copying", done += chunk.size(), bytes.size());
    }
    return {};
  });
}

Status install_checkpoint(const Store& store, const ModelName& name, const Checkpoint& checkpoint,
                          const Progress& progress) {
  GANGLION_ASSIGN(const FileType type, FileType::named(name.tag));
  return store.install(
      name, [&](const llm::ByteSink& sink) { return convert(checkpoint, type, sink, progress); });
}

Result<std::string> import_model(const Store& store, const ImportRequest& request,
                                 const Progress& progress) {
  auto path = import_path(store, request, progress);
  if (!path.ok()) return path.status().within("cannot import " + request.path);
  return path;
}

}  // namespace ganglion::models
