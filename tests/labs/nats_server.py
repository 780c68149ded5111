"""A private nats-server with JetStream, TLS, and an operator who issues credentials."""

import base64
import binascii
import json
import shutil
import subprocess
import time

from conftest import lacking


def openssl(*arguments):
    return subprocess.run(["openssl", *arguments], capture_output=True, check=True).stdout


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def nkey_text(data):
    checked = data + binascii.crc_hqx(data, 0).to_bytes(2, "little")
    return base64.b32encode(checked).rstrip(b"=").decode()


class Identity:
    """An Ed25519 key, spelled as NATS does. `role` is "operator", "account" or "user"."""

    def __init__(self, path, role):
        self.path, self.role = path, role
        openssl("genpkey", "-algorithm", "ed25519", "-out", path)
        letter = (ord(role[0].upper()) - ord("A")) << 3
        public = openssl("pkey", "-in", path, "-pubout", "-outform", "DER")[-32:]
        private = openssl("pkey", "-in", path, "-outform", "DER")[-32:]
        self.public = nkey_text(bytes([letter]) + public)
        self.seed = nkey_text(bytes([18 << 3 | letter >> 5, (letter & 31) << 3]) + private)

    def vouch_for(self, other, **claims):
        unlimited = {"subs": -1, "data": -1, "payload": -1} if other.role == "user" else {}
        body = {"jti": other.public, "iat": int(time.time()), "iss": self.public}
        body |= {"sub": other.public, "nats": {"type": other.role, "version": 2} | unlimited}
        body["nats"] |= claims
        parts = [{"typ": "JWT", "alg": "ed25519-nkey"}, body]
        signed = self.path.with_suffix(".signed")
        signed.write_text(".".join(base64url(json.dumps(part).encode()) for part in parts))
        signature = openssl("pkeyutl", "-sign", "-rawin", "-inkey", self.path, "-in", signed)
        return f"{signed.read_text()}.{base64url(signature)}"


def make_certificate(folder, name, addresses):
    names = ",".join(f"IP:{address}" for address in addresses)
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    openssl(
        *("req", "-x509", "-newkey", "ed25519", "-nodes", "-days", "1", "-subj", f"/CN={name}"),
        *("-addext", f"subjectAltName={names}", "-keyout", key, "-out", certificate),
    )
    return certificate, key


def program():
    return shutil.which("nats-server", path="/usr/sbin:/usr/bin") or lacking("no nats-server")


class NatsServer:
    def __init__(self, lab, node, addresses):
        self.lab, self.node = lab, node
        self.certificate, key = make_certificate(lab.folder, "nats", addresses)
        operator = Identity(lab.folder / "operator.key", "operator")
        system = Identity(lab.folder / "system.key", "account")
        self.account = Identity(lab.folder / "account.key", "account")
        plain = dict.fromkeys(["subs", "data", "payload", "conn", "imports", "exports"], -1)
        stored = dict.fromkeys(["mem_storage", "disk_storage", "streams", "consumer"], -1)
        config = {
            "jetstream": {"store_dir": str(lab.folder / "jetstream")},
            "tls": {"cert_file": str(self.certificate), "key_file": str(key)},
            "operator": operator.vouch_for(operator),
            "system_account": system.public,
            "resolver": "MEMORY",
            "resolver_preload": {
                system.public: operator.vouch_for(system, limits=plain),
                self.account.public: operator.vouch_for(self.account, limits=plain | stored),
            },
        }
        self.config = lab.write("nats.conf", json.dumps(config, indent=1))
        self.start()

    def start(self):
        self.process = self.node.start(program(), "--config", self.config)
        self.process.wait_for_text("Server is ready")

    def credentials(self, name, issuer=None):
        """With just the permissions that docs/fleet.md lists."""
        user = Identity(self.lab.folder / f"{name}.key", "user")
        stream = [f"$JS.API.STREAM.{verb}.ganglion" for verb in ("INFO", "CREATE", "MSG.GET")]
        token = (issuer or self.account).vouch_for(
            user,
            pub={"allow": [f"ganglion.reports.{name}", "ganglion.questions", *stream]},
            sub={"allow": ["ganglion.reports.*", "ganglion.questions", "_INBOX.>"]},
            resp={"max": 1},
        )
        blocks = {"NATS USER JWT": token, "USER NKEY SEED": user.seed}
        text = "".join(
            f"-----BEGIN {k}-----\n{v}\n------END {k}------\n" for k, v in blocks.items()
        )
        return self.lab.write(f"{name}.creds", text)
