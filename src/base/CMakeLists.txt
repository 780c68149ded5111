ganglion_room(base USES fmt::fmt Threads::Threads PRIVATE PkgConfig::utf8proc)
