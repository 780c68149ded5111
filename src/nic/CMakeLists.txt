ganglion_room(nic USES ganglion_base PRIVATE ZLIB::ZLIB)
