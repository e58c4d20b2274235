"""Renewing certificates and replacing CAs changes no release."""

import json
from datetime import timedelta

from cryptography import x509

from helmspoke_core import pki
from tests.faults import authorities
from tests.faults.lab import TARGETS, footprint
from tests.harness import eventually


def test_a_certificate_is_renewed_in_place_and_an_expired_one_enrols_again(lab, fleet):
    db = fleet.release("db").ready()
    before, pid = footprint(db), lab.sandbox.processes.pid("agent-east")
    seen = {lab.identity("east")["certificate"]}

    with fleet.restarted("hub", "--certificate-lifetime=8s"):
        lab.wait_connected()
        lab.sandbox.new_token("east")
        lab.links["east"].sever()
        eventually(lambda: seen.add(lab.identity("east")["certificate"]) or len(seen) > 2)
        assert "renewed the certificate" in fleet.logs("agent-east")
        lab.sandbox.stop("hub")
        eventually(lambda: "certificate has expired" in fleet.logs("agent-east"))
    assert not lab.in_session("east")

    lab.sandbox.new_token("east")
    lab.wait_connected()
    assert footprint(db.reconcile().ready()) == before
    assert lab.sandbox.processes.pid("agent-east") == pid


def test_the_ca_is_rotated_though_an_agent_is_away_and_the_old_one_retired(lab, fleet, scripted):
    web = fleet.release("web", "west").ready()
    old = lab.agent_status("west")["ca"]

    with lab.links["west"].cut():
        fleet.helmspoke("ca", "rotate")
        eventually(lambda: lab.agent_status("east")["ca"] != old)
        refused = fleet.helmspoke("ca", "retire", check=False)
        assert refused.returncode == 1
        assert "west" in refused.stderr
        assert "east" not in refused.stderr
    new = lab.agent_status("east")["ca"]
    eventually(lambda: lab.agent_status("west")["ca"] == new)

    with scripted.session() as session:  # This one never renews.
        scripted.bundle = session.welcomed().heard[0].welcome.ca_bundle
        eventually(lambda: lab.agent_status(scripted.cluster).get("ca") == old)
        listed = json.loads(fleet.helmspoke("ca", "status", "-o", "json").stdout)["authorities"]
        assert [(ca["id"], ca["clusters"]) for ca in listed[:2]] == [
            (new, ["east", "west"]),
            (old, [scripted.cluster]),
        ]
        fleet.helmspoke("ca", "retire", "--force")
        session.ended()
    with scripted.session() as session:
        assert session.ended().startswith("UNAVAILABLE")
        assert session.heard == []

    eventually(lambda: all(lab.identity(c)["caBundle"].count("BEGIN") == 1 for c in TARGETS))
    assert web.patch(values={"a": 1}).ready().statuses() == ["superseded", "deployed"]


def test_a_supplied_intermediate_is_followed_and_its_siblings_are_not_trusted(lab, fleet, scripted):
    root = authorities.issue("Example root")

    def supply(authority):
        lab.home.secret("supplied", authorities.as_cert_manager_writes(authority, root))

    def wait_until_on(authority):
        eventually(lambda: all(lab.agent_status(c)["ca"] == authority.id for c in TARGETS))
        leaf = x509.load_pem_x509_certificate(lab.identity("east")["certificate"].encode())
        leaf.verify_directly_issued_by(authority.certificate)

    supply(first := authorities.issue("Helmspoke", root, key=authorities.rsa_key()))
    with fleet.restarted("hub", "--ca-secret=supplied"):
        wait_until_on(first)
        supply(second := authorities.issue("Helmspoke", root))  # The same name, another key.
        wait_until_on(second)

        supply(authorities.issue("Not a CA", root, ca=False))
        eventually(lambda: "isCA" in fleet.logs("hub"))
        assert "renew that one" in fleet.helmspoke("ca", "rotate", check=False).stderr
        fleet.helmspoke("ca", "retire", "--force")
        eventually(lambda: all(lab.identity(c)["caBundle"].count("BEGIN") == 1 for c in TARGETS))

        scripted.bundle = lab.identity("east")["caBundle"].encode()
        identity, key = pki.Identity.of(scripted.certificate), pki.load_key(scripted.key)
        for signer, admitted in ((authorities.issue("Sibling", root), False), (second, True)):
            leaf = signer.sign_agent(key.public_key(), identity, timedelta(hours=1))
            scripted.certificate = leaf + signer.certificate_pem * (not admitted)
            with scripted.session() as session:
                assert session.welcomed() if admitted else session.ended() and not session.heard
    lab.home.delete("Secret", "supplied")
    lab.wait_connected()


def test_a_ca_that_is_deleted_under_a_running_hub_is_put_back(lab):
    before = lab.home.data("Secret", "helmspoke-ca")

    lab.home.delete("Secret", "helmspoke-ca")

    assert eventually(lambda: lab.home.data("Secret", "helmspoke-ca")) == before
