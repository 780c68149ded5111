#include "models/pull.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "models/convert/describe.h"
#include "models/file_type.h"
#include "models/import.h"

namespace ganglion::models {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<RemoteFile>;

// The shipped adapter was trained on exactly these weights.
constexpr std::string_view kDefaultWeightsSha256 =
    "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e";

bool is_gguf(const RemoteFile& file) { return ascii_lowercase(file.name).ends_with(".gguf"); }
bool is_weights(const RemoteFile& file) { return Checkpoint::is_weights(file.name); }

// "Model-Q4_K_M.gguf" has the tags "q4_k_m" and "model-q4_k_m".
bool has_tag(const RemoteFile& file, const std::string& tag) {
  const std::string name = "-" + ascii_lowercase(file.name);
  const std::string ending = ascii_lowercase(tag) + ".gguf";
  return name.ends_with("-" + ending) || name.ends_with("." + ending);
}

Status check_pin(const Files& files) {
  const auto is_pinned = [](const RemoteFile& file) {
    return file.checksum == kDefaultWeightsSha256;
  };
  if (std::all_of(files.begin(), files.end(),
                  [&](const RemoteFile& file) { return !is_weights(file) || is_pinned(file); }))
    return {};
  return invalid("the hub's weights are not the pinned ones (SHA-256 {})", kDefaultWeightsSha256);
}

// One GGUF file, or the files of a checkpoint with its weights last.
Result<Files> choose_files(const Files& listing, const ModelName& name) {
  const bool pinned = ascii_lowercase(name.repository()) == ascii_lowercase(kDefaultRepository);
  Files tagged;
  Files checkpoint;
  std::string ggufs;
  for (const RemoteFile& file : listing) {
    if (Checkpoint::needs(file.name)) checkpoint.push_back(file);
    if (pinned || !is_gguf(file)) continue;
    if (has_tag(file, name.tag)) tagged.push_back(file);
    if (ggufs.size() < 1000) ggufs += " " + file.name;
  }
  if (tagged.size() == 1) return tagged;
  if (tagged.empty() && std::any_of(checkpoint.begin(), checkpoint.end(), is_weights)) {
    GANGLION_TRY(FileType::named(name.tag).status());
    if (pinned) GANGLION_TRY(check_pin(checkpoint));
    std::stable_partition(checkpoint.begin(), checkpoint.end(), std::not_fn(is_weights));
    return checkpoint;
  }
  if (ggufs.empty())
    return failure(Code::kNotFound, "it has neither a GGUF file nor model.safetensors");
  return invalid(
      "the tag {} matches {} files; give the end of one of these names, less .gguf, as the tag:{}",
      name.tag, tagged.size(), ggufs);
}

// Removes what an earlier pull left of files that have since changed, and checks that the rest
// fits.
Status make_room(const std::string& folder, const Files& files) {
  // The stored model, which is about as large as the download at most, needs room beside it.
  uint64_t needed = 0;
  for (const RemoteFile& file : files)
    needed += is_weights(file) ? file.size * 3 / 2 : file.size * 2;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const auto is_entry = [&](const RemoteFile& file) {
      return entry->path().filename() == file.checksum;
    };
    if (std::any_of(files.begin(), files.end(), is_entry)) {
      needed -= std::min<uint64_t>(needed, entry->file_size(error));
    } else {
      fs::remove(entry->path(), error);
    }
  }
  return check_disk_space(folder, needed);
}

Status fetch_and_install(const Store& store, const Hub& hub, const ModelName& name,
                         const Progress& progress) {
  GANGLION_ASSIGN(const Files listing, hub.list(name.repository()));
  GANGLION_ASSIGN(const Files files, choose_files(listing, name));
  const std::string folder = store.downloads_of(name);
  GANGLION_TRY(make_room(folder, files));
  Checkpoint checkpoint;
  bool described = false;
  for (const RemoteFile& file : files) {
    if (is_weights(file) && !std::exchange(described, true))
      GANGLION_TRY(describe(checkpoint).status());
    // Named by checksum: a part can only be resumed as the same content, and the hub picks no path.
    const std::string& path = checkpoint.paths[file.name] = folder + "/" + file.checksum;
    GANGLION_TRY(hub.download(name.repository(), file, path, progress));
  }
  if (is_gguf(files.front()))
    return install_gguf(store, name, checkpoint.paths.begin()->second, progress);
  return install_checkpoint(store, name, checkpoint, progress);
}

}  // namespace

Result<std::string> pull(const Store& store, const Hub& hub, const PullRequest& request,
                         const Progress& progress) {
  GANGLION_ASSIGN(ModelName name, ModelName::parse(request.source));
  if (name.owner.empty()) return invalid("{} is not a repository: use owner/name", request.source);
  if (name.tag.empty()) name.tag = kDefaultTag;
  const auto is_needed = [&] { return request.refresh || !store.has(name); };
  if (!is_needed()) return store.path_of(name);

  const std::string folder = store.downloads_of(name);
  GANGLION_ASSIGN(const Descriptor lock, lock_folder(folder));
  const Status status = is_needed() ? fetch_and_install(store, hub, name, progress) : Status();
  std::error_code ignored;
  if (status.ok() || status.code() == Code::kUnsupported) fs::remove_all(folder, ignored);
  fs::remove(folder, ignored);  // Only if nothing is there to resume.
  GANGLION_TRY(status.within("cannot pull " + name.repository()));
  return store.path_of(name);
}

}  // namespace ganglion::models
