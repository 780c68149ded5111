ganglion_room(rules USES ganglion_nic)
