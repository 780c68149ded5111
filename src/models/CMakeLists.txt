ganglion_room(models USES ganglion_llm nlohmann_json::nlohmann_json PRIVATE CURL::libcurl OpenSSL::Crypto)
