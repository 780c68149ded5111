#pragma once

#include "models/convert/checkpoint.h"
#include "models/progress.h"
#include "models/store.h"

namespace ganglion::models {

struct ImportRequest {
  std::string path;  // A GGUF file, or a folder that transformers saved.
  // Empty takes the file's or folder's name. For a folder, the tag is the type to convert to.
  std::string name;
  std::string type;      // For a folder whose name has no tag. Empty is the default tag.
  bool replace = false;  // Otherwise a name that is taken is an error.
};

// Copies or converts into the store, leaving the source alone, and returns the model's path.
Result<std::string> import_model(const Store& store, const ImportRequest& request,
                                 const Progress& progress = ignore_progress);

// The last step of an import or a pull.
Status install_gguf(const Store& store, const ModelName& name, const std::string& path,
                    const Progress& progress);
Status install_checkpoint(const Store& store, const ModelName& name, const Checkpoint& checkpoint,
                          const Progress& progress);

}  // namespace ganglion::models
