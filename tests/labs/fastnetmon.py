"""FastNetMon in a node of its own, with its default limits. Its ban blackholes the victim."""

from lab import wait_for
from traffic import SERVER_MAC, Gate, raw_socket


class FastNetMon:
    def __init__(self, lab, program, outside):
        node = lab.node("fastnetmon")
        lab.cable(outside, "mirror", node, "eth0", offloads=False)
        node.run(f"ip link set eth0 address {SERVER_MAC}")
        self.socket, self.gate = raw_socket(outside, "mirror"), Gate(node)
        self.bans = lab.write("bans", "")
        script = lab.write(
            "ban.sh",
            '#!/bin/sh\ncat >/dev/null\n[ "$4" = ban ] || exit 0\n'
            f"nft insert rule netdev gate gate ip daddr $1 drop\ndate +%s.%N >>{self.bans}\n",
        )
        script.chmod(0o755)
        settings = {
            "disable_usage_report": "on",
            "mirror_afpacket": "on",
            "interfaces": "eth0",
            "networks_list_path": lab.write("networks", "10.10.10.0/24\n"),
            "white_list_path": lab.write("whitelist", ""),
            "notify_script_path": script,
            "pid_path": lab.folder / "fastnetmon.pid",
            "cli_stats_file_path": lab.folder / "fastnetmon.dat",
            "cli_stats_ipv6_file_path": lab.folder / "fastnetmon6.dat",
            "process_incoming_traffic": "on",
            "process_outgoing_traffic": "on",
            "enable_connection_tracking": "on",
            "enable_ban": "on",
            "ban_for_pps": "on",
            "ban_for_bandwidth": "on",
            "threshold_pps": 20000,
            "threshold_mbps": 1000,
            "average_calculation_time": 5,
            "speed_calculation_delay": 1,
            "check_period": 1,
            "ban_details_records_count": 20,
            "ban_time": 1900,
        }
        config = lab.write("fastnetmon.conf", "".join(f"{k} = {v}\n" for k, v in settings.items()))
        # It writes to /var/log whatever it is told, so it gets a private one.
        command = f"mount -t tmpfs none /var/log; exec {program} --configuration_file {config}"
        self.process = node.start("sh", "-ec", command + " --log_to_console")
        wait_for(lambda: "fastnetmon" in node.run("ss -0pH"), what=lambda: self.process.log)

    @property
    def banned_at(self):
        return next(map(float, self.bans.read_text().split()), None)
