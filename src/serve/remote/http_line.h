#pragma once

#include "serve/remote/line.h"

namespace ganglion::remote {

// With no `model`, the server is a Ganglion that advises. Otherwise it speaks OpenAI's API if the
// URL has a path, such as /v1, and Ollama's if it has none.
Line http_line(std::string url, const std::string& model, const std::string& token);

}  // namespace ganglion::remote
