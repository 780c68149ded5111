ganglion_room(base USES fmt::fmt Threads::Threads
  PRIVATE PkgConfig::prometheus PkgConfig::spdlog PkgConfig::utf8proc PkgConfig::yaml)
