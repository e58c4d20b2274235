"""Checks the PGP or SSH signature of a commit or tag against the keys of one Secret."""

from typing import Literal

from helmspoke_agent.sources.errors import invalid, printable, unavailable
from helmspoke_agent.sources.git.client import GitClient
from helmspoke_agent.sources.query import SecretData
from helmspoke_core import process

# Use no key server and no gpg-agent, and trust exactly the keys of the Secret.
_GPG_CONF = "batch\nno-autostart\ndisable-dirmngr\nno-auto-key-retrieve\ntrust-model always\n"
_CONFIG = ("gpg.ssh.allowedSignersFile=allowed_signers", "gpg.x509.program=false")


async def trust(git: GitClient, keys: SecretData) -> None:
    """Install the public keys in the client's private home folder, where `verify` finds them."""
    if not keys:
        raise unavailable("the Secret of verify.secretRef holds no key: add *.asc or *.sshpub")
    signers = [
        b"* " + line.strip() + b"\n"
        for name, content in keys.items()
        if name.endswith(".sshpub")
        for line in content.splitlines()
        if line.strip() and not line.startswith(b"#")
    ]
    (git.home / "allowed_signers").write_bytes(b"".join(signers))
    keyring = git.home / ".gnupg"
    keyring.mkdir(mode=0o700)
    (keyring / "gpg.conf").write_text(_GPG_CONF)
    for name, content in keys.items():
        if not name.endswith(".sshpub"):
            command = ["gpg", "--homedir", str(keyring), "--status-fd=1", "--import"]
            # Ignore the exit code: gpg also fails because it may not start its agent.
            imported = await process.run(command, timeout=None, stdin=content)
            if b"IMPORT_OK" not in imported.stdout:
                raise unavailable(
                    f"the key {printable(name)} of verify.secretRef is not a PGP public key: "
                    "the name of an SSH key must end in .sshpub"
                )


async def verify(git: GitClient, kind: Literal["commit", "tag"], sha: str, name: str) -> None:
    """Raise a fault unless the commit or tag is signed by one of the trusted keys."""
    options = [word for setting in _CONFIG for word in ("-c", setting)]
    checked = await git.attempt(*options, f"verify-{kind}", "--raw", sha)
    if checked.code == 0:
        return
    if "cannot run" in checked.stderr:
        raise unavailable(f"signatures can't be checked: {printable(checked.stderr)}")
    signed = checked.stderr.strip() and not any(
        sign in checked.stderr for sign in ("no signature found", "non-tag object")
    )
    cause = "has no valid signature by a key of verify.secretRef" if signed else "is not signed"
    raise invalid(f"{kind} {printable(name)} {cause}: sign it with a trusted key")
